// Each item reads one of two buffers, and the gang reads both as whole vectors.
// emit: ir=keep-cells
// count 2: load .*1 x float
kernel void k(global const float *a, global const float *b, global const int *side, global int *out) {
    int i = get_global_id(0);
    out[i] = (side[i] ? a : b)[i];
}
