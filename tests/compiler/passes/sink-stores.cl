// The channels of a pixel are written together, though each is read after the one before is written.
// emit: ir=merge-accesses
// count 2: 3 x float .* merged
kernel void k(global const float *in, global float *out) {
    int i = 3 * get_global_id(0);
    for (int channel = 0; channel < 3; channel++)
        out[i + channel] = 2 * in[i + channel];
}
