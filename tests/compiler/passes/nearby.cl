// Where a guess fails narrowly, whole vectors are permuted.
// emit: tuned
// has: llvm.x86.avx2.permd
kernel void k(global int *out, global const int *in, int last) {
    int i = get_global_id(0);
    out[i] = in[min(i, last)];
}
