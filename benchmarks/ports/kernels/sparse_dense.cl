// A sparse matrix in compressed rows times a dense one, as in a graph neural network.
kernel void multiply(global const int *row_start, global const int *column, global const float *value,
                     global const float *dense, global float *out, int width)
{
    int j = get_global_id(0), i = get_global_id(1);
    float sum = 0;
    for (int at = row_start[i]; at < row_start[i + 1]; at++)
        sum += value[at] * dense[column[at] * width + j];
    out[i * width + j] = sum;
}
