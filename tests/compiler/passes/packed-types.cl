// A minimum of pixels takes one instruction for all their bytes.
// emit: tuned
// version 1
// has: umin\(<32 x i8>
kernel void k(global const uchar4 *in, global uchar4 *out) {
    int i = get_global_id(0);
    out[i] = min(in[i], in[i + 1]);
}
