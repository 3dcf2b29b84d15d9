// A long table of bytes is gathered as words.
// emit: tuned
// has: call <8 x i32> @llvm.masked.gather
kernel void k(global ushort *v, global const uchar *table) {
    int i = get_global_id(0);
    v[i] = table[v[i]];
}
