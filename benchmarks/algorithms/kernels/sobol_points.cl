// Sobol quasi-random points by Gray code.
__kernel void sobol(__global const uint *directions, __global float *out, uint n)
{
    __local uint v[32];
    uint dim = get_global_id(1);
    if (get_local_id(0) < 32) v[get_local_id(0)] = directions[dim * 32 + get_local_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_global_id(0); i < n; i += get_global_size(0)) {
        uint x = 0;
        for (uint gray = i ^ (i >> 1); gray; gray &= gray - 1)
            x ^= v[31 - clz(gray & -gray)];
        out[dim * n + i] = (x >> 8) * (1.0f / 16777216.0f);
    }
}
