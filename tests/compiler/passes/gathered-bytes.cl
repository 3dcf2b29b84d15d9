// Vectors of bytes at unrelated addresses would all be gathered, so first code takes one item at a time.
// emit: llvm
// has: load <8 x i8>
// lacks: gather
kernel void k(global uchar *out, global const uchar *in, global const int *at) {
    int i = get_global_id(0);
    global const uchar *p = in + at[i];
    vstore8(vload8(0, p) + vload8(0, p + 100) + vload8(0, p + 200), i, out);
}
