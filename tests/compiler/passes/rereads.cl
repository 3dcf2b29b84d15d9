// The index and its element are read once, and what was just written is not read back.
// emit: ir=keep-cells
// count 2: = load
kernel void k(global const int *map, global const float *in, global float *a, global float *b) {
    int i = get_global_id(0);
    a[i] = 2 * in[map[i]];
    b[i] = a[i] + in[map[i]];
}
