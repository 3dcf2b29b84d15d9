// Eight rows of a product share each vector of the second matrix.
// emit: tuned
// has: ^; gang 1 x 8 x 1
kernel void k(global const float *a, global const float8 *b, global float8 *c, int n, int width) {
    int x = get_global_id(0), y = get_global_id(1);
    float8 sum = 0;
    for (int i = 0; i < n; i++) sum += a[y * n + i] * b[i * width + x];
    c[y * width + x] = sum;
}
