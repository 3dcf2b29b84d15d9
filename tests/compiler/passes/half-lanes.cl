// Twelve doubles for each item would not fit in the registers at the full width.
// emit: tuned
// has: ^; gang 4 x 1 x 1
kernel void k(global double *v, int steps, int n) {
    double x[12];
    for (int i = 0; i < 12; i++) x[i] = v[i * n + get_global_id(0)];
    while (steps--)
        for (int i = 0; i < 12; i++) x[i] += x[(i + 1) % 12] * x[(i + 5) % 12];
    for (int i = 0; i < 12; i++) v[i * n + get_global_id(0)] = x[i];
}
