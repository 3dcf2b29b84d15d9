// An implicit diffusion sweep: each group, of a single item, solves one tridiagonal system.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void sweep(__global double *u, int n, long along, long across, double r)
{
    __local double c[512];
    __global double *p = u + get_group_id(0) * across;
    double beta = 1 + 2 * r;
    *p /= beta;
    for (int i = 1; i < n; i++) {
        c[i] = -r / beta;
        beta = 1 + 2 * r + r * c[i];
        p += along;
        *p = (*p + r * p[-along]) / beta;
    }
    while (--n > 0) {
        p[-along] -= c[n] * *p;
        p -= along;
    }
}
