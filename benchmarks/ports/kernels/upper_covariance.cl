// The outer loop of a C program has become the range, and the inner ones are as they were.
kernel void covariance(global const float *data, global float *out, int columns, int rows)
{
    int a = get_global_id(0);
    if (a >= columns) return;
    for (int b = a; b < columns; b++) {
        for (int i = 0; i < rows; i++)
            out[a * columns + b] += data[i * columns + a] * data[i * columns + b];
        out[b * columns + a] = out[a * columns + b];
    }
}
