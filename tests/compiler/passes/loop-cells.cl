// After a barrier nothing can be replayed, so the sum stays in a variable in a copy of the loop.
// emit: ir=keep-cells
// count 1: apart
// count 2: loop$
kernel void k(global const float *rows, global float *sums, int n) {
    int i = get_global_id(0);
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (int row = 0; row < n; row++)
        sums[i] += rows[row * n + i];
}
