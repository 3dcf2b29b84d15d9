// A sum that the source keeps in its buffer is written once, and so is a pixel that both arms write.
// emit: ir=keep-cells
// count 2: store %
kernel void k(global const float *rows, global float *sums, global int *signs, int n) {
    int i = get_global_id(0);
    sums[i] = 0;
    for (int row = 0; row < n; row++)
        sums[i] += rows[row * n + i];
    if (sums[i] < 0)
        signs[i] = -1;
    else
        signs[i] = 1;
}
