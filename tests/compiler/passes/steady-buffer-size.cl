// A small buffer of a steady size is a table, and its last entry needs no bounds check.
// emit: tuned
// argument 1: 64
// has: call <8 x i32> @llvm.x86.avx2.permd
// lacks: icmp ult i64 60,
kernel void k(global int *v, constant int *table) {
    int i = get_global_id(0);
    v[i] = table[v[i]] + table[15];
}
