// One Jacobi step of the heat equation on the interior of a 3D grid, in double.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

__kernel void heat_step(__global const double *in, __global double *out, int nx, int ny, int nz)
{
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    int at = (z * ny + y) * nx + x;
    if (x == 0 || y == 0 || z == 0 || x == nx - 1 || y == ny - 1 || z == nz - 1) {
        out[at] = in[at];
        return;
    }
    double around = in[at - 1] + in[at + 1] + in[at - nx] + in[at + nx]
                  + in[at - nx * ny] + in[at + nx * ny];
    out[at] = 0.4 * in[at] + 0.1 * around;
}
