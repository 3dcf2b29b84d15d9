#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define DIM 10
void rhs(const double *x, double *dx, double forcing)
{
    for (int i = 0; i < DIM; i++)
        dx[i] = (x[(i + 1) % DIM] - x[(i + DIM - 2) % DIM]) * x[(i + DIM - 1) % DIM] - x[i] + forcing;
}
__kernel void rk4(__global double *state, __global const double *forcing, int members, int steps, double h)
{
    int m = get_global_id(0);
    if (m >= members) return;
    double x[DIM], t[DIM], k1[DIM], k2[DIM], k3[DIM], k4[DIM], f = forcing[m];
    for (int i = 0; i < DIM; i++) x[i] = state[i * members + m];
    while (steps--) {
        rhs(x, k1, f);
        for (int i = 0; i < DIM; i++) t[i] = x[i] + 0.5 * h * k1[i];
        rhs(t, k2, f);
        for (int i = 0; i < DIM; i++) t[i] = x[i] + 0.5 * h * k2[i];
        rhs(t, k3, f);
        for (int i = 0; i < DIM; i++) t[i] = x[i] + h * k3[i];
        rhs(t, k4, f);
        for (int i = 0; i < DIM; i++) x[i] += h / 6.0 * (k1[i] + 2.0 * (k2[i] + k3[i]) + k4[i]);
    }
    for (int i = 0; i < DIM; i++) state[i * members + m] = x[i];
}
