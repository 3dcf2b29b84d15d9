// The interface of the library.
uint gcd(uint a, uint b);
uint lcm(uint a, uint b);
