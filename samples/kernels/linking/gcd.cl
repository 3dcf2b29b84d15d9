#include "numbers.h"

uint gcd(uint a, uint b)
{
    while (b != 0) {
        uint remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}
