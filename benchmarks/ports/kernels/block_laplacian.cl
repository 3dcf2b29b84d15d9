// A seven-point stencil whose indices are worked out as in CUDA.
#define INDEX(d) (get_group_id(d) * get_local_size(d) + get_local_id(d))

kernel void laplacian(global const float *u, global float *out, int n)
{
    int x = INDEX(0), y = INDEX(1), z = INDEX(2), side = n + 2;
    int at = ((z + 1) * side + y + 1) * side + x + 1;
    out[(z * n + y) * n + x] = u[at - 1] + u[at + 1] + u[at - side] + u[at + side]
                             + u[at - side * side] + u[at + side * side] - 6 * u[at];
}
