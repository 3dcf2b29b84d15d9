// Products of many 3 x 3 matrices in MATLAB's order, with a work-item for each element.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void multiply(global const double *a, global const double *b, global double *c)
{
    size_t i = get_global_id(0), j = get_global_id(1), page = 9 * get_global_id(2);
    c[page + 3 * j + i] = 0;
    for (size_t k = 0; k < 3; k++)
        c[page + 3 * j + i] += a[page + 3 * k + i] * b[page + 3 * j + k];
}
