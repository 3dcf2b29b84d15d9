// Adds up the particles' masses by cell. OpenCL C 1.2 has no atomic addition of floats.
#define DEFINE_ADD(name, space) \
    void name(volatile space float *sum, float value) \
    { \
        int guess, seen = as_int(*sum); \
        do { \
            guess = seen; \
            int next = as_int(as_float(guess) + value); \
            seen = atomic_cmpxchg((volatile space int *)sum, guess, next); \
        } while (seen != guess); \
    }
DEFINE_ADD(add_local, local)
DEFINE_ADD(add_global, global)

kernel void weigh(global const float *masses, global const int *cells, global float *totals, int n)
{
    local float sums[64];
    int own = get_local_id(0);
    sums[own] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += get_global_size(0))
        add_local(sums + cells[i], masses[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    add_global(totals + own, sums[own]);
}
