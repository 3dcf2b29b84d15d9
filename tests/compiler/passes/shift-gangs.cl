// One replay is of a whole gang, and the other of its first vector.
// emit: tuned
// count 2: call fastcc void @kernel_narrow
kernel void k(global const float *in, global float *out, int width) {
    int x = get_global_id(0);
    out[x] = in[max(x - 1, 0)] + in[min(x + 1, width - 1)];
}
