// A byte that indexes bytes needs one shuffle for each 16 entries.
// emit: tuned
// has: call <32 x i8> @llvm.x86.avx2.pshuf.b
kernel void k(global uchar *v, global const uchar *tables, int channel) {
    int i = get_global_id(0);
    v[i] = tables[256 * channel + v[i]];
}
