// An erosion of bytes fills whole registers with them.
// emit: tuned
// version 1
// has: load <32 x i8>
kernel void k(global const uchar *in, global uchar *out) {
    int i = get_global_id(0);
    out[i] = min(in[i], min(in[i + 1], in[i + 2]));
}
