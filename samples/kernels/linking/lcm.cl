#include "numbers.h"

uint lcm(uint a, uint b)
{
    return a / gcd(a, b) * b;
}
