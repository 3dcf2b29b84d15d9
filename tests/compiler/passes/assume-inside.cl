// The four elements' tests come first, so that nothing stands between their accesses.
// emit: ir=merge-accesses
// count 1: store .*4 x float
// has: assume
kernel void k(global float *out, global const float *in, int n) {
    for (int j = 0; j < 4; j++) {
        int i = 4 * get_global_id(0) + j;
        if (i < n) out[i] = in[clamp(i - 1, 0, n - 1)];
    }
}
