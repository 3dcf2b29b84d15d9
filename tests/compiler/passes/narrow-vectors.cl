// A kernel written in vectors of bytes gets a scalar version, which moves each of them whole.
// emit: tuned
// version 1
// has: gang 1 x 1 x 1
// has: load <16 x i8>
// has: store <16 x i8>
kernel void k(global uchar16 *y, global const uchar16 *x) {
    int i = get_global_id(0);
    y[i] = add_sat(x[i], y[i]);
}
