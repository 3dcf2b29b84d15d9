// Lattice QCD: the plaquette sum at each site of a periodic L^4 lattice.
typedef struct { float re, im; } cplx;
typedef struct { cplx e[3][3]; } su3;

su3 mult(su3 a, su3 b)
{
    su3 c;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
            cplx s = { 0, 0 };
            for (int k = 0; k < 3; k++) {
                s.re += a.e[i][k].re * b.e[k][j].re - a.e[i][k].im * b.e[k][j].im;
                s.im += a.e[i][k].re * b.e[k][j].im + a.e[i][k].im * b.e[k][j].re;
            }
            c.e[i][j] = s;
        }
    return c;
}

__kernel void plaquette(__global const su3 *U, __global float *out, int L)
{
    int site = get_global_id(0), up[4];
    for (int mu = 0, stride = 1; mu < 4; mu++, stride *= L)
        up[mu] = (site / stride) % L == L - 1 ? site - (L - 1) * stride : site + stride;
    float sum = 0;
    for (int mu = 1; mu < 4; mu++)
        for (int nu = 0; nu < mu; nu++) {
            su3 a = mult(U[4 * site + mu], U[4 * up[mu] + nu]);
            su3 b = mult(U[4 * site + nu], U[4 * up[nu] + mu]);
            for (int i = 0; i < 3; i++)
                for (int j = 0; j < 3; j++)
                    sum += a.e[i][j].re * b.e[i][j].re + a.e[i][j].im * b.e[i][j].im;
        }
    out[site] = sum;
}
