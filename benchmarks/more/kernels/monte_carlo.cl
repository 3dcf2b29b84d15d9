// Counts random points inside the unit quarter circle, with a xorshift generator for each item.
uint next(uint *state)
{
    uint x = *state;
    x ^= x << 13;
    x ^= x >> 17;
    x ^= x << 5;
    return *state = x;
}

__kernel void count_hits(__global const uint *seeds, __global uint *hits, int draws)
{
    uint state = seeds[get_global_id(0)], inside = 0;
    for (int i = 0; i < draws; i++) {
        uint x = next(&state) >> 17, y = next(&state) >> 17;
        if (x * x + y * y < (1u << 30))
            inside++;
    }
    hits[get_global_id(0)] = inside;
}
