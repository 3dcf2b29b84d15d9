// A filter that runs backwards along each item's row writes four values at a time.
// emit: ir=merge-accesses
// has: store .*global 4 x float
kernel void k(global const float *in, global float *out, int length) {
    int start = get_global_id(0) * length;
    float level = 0;
    for (int j = length - 1; j >= 0; j--)
        out[start + j] = level = mix(in[start + j], level, 0.5f);
}
