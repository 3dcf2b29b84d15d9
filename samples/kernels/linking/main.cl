#include "numbers.h"

kernel void multiples(global uint *values, uint other)
{
    size_t i = get_global_id(0);
    values[i] = lcm(values[i], other);
}
