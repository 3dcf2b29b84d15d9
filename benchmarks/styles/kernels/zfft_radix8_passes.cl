#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double2 cplx;
static cplx cmul(cplx a, cplx b) { return (cplx)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
#define BFLY(a, b) do { cplx t_ = a - b; a += b; b = t_; } while (0)
#define NEG_I(a) ((cplx)((a).y, -(a).x))
static void dft8(cplx *u)
{
    for (int i = 0; i < 4; i++) BFLY(u[i], u[i + 4]);
    u[5] = cmul(u[5], (cplx)(M_SQRT1_2, -M_SQRT1_2));
    u[6] = NEG_I(u[6]);
    u[7] = cmul(u[7], (cplx)(-M_SQRT1_2, -M_SQRT1_2));
    BFLY(u[0], u[2]); BFLY(u[1], u[3]); BFLY(u[4], u[6]); BFLY(u[5], u[7]);
    u[3] = NEG_I(u[3]); u[7] = NEG_I(u[7]);
    BFLY(u[0], u[1]); BFLY(u[2], u[3]); BFLY(u[4], u[5]); BFLY(u[6], u[7]);
}
__constant int order[8] = {0, 4, 2, 6, 1, 5, 3, 7};
__kernel void pass8(__global const cplx *x, __global cplx *y, __global const cplx *tw, int p)
{
    int i = get_global_id(0), t = get_global_size(0), k = i & (p - 1), row = get_global_id(1) * 8 * t;
    cplx u[8];
    for (int r = 0; r < 8; r++) u[r] = cmul(x[row + i + r * t], tw[r * k * (t / p)]);
    dft8(u);
    for (int r = 0; r < 8; r++) y[row + (i - k) * 8 + k + r * p] = u[order[r]];
}
