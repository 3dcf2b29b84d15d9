// Eight rows share each transpose of b, and four doubles fill a register.
// emit: tuned
// has: ; gang 4 x 8 x 1
kernel void k(global double *c, global const double *a, global const double *b) {
    int x = get_global_id(0), y = get_global_id(1);
    double sum = 0;
    for (int j = 0; j < 1000; j++) sum += a[y * 1000 + j] * b[x * 1000 + j];
    c[y * 1000 + x] = sum;
}
