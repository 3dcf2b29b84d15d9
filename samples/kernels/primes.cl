// Adds to `count` the primes among the global ids. LIMIT, a macro, is where the numbers end.
kernel void count_primes(global uint *count)
{
    uint n = get_global_id(0);
    bool is_prime = n < LIMIT && (n == 2 || (n > 2 && n % 2 == 1));
    for (uint divisor = 3; is_prime && divisor * divisor <= n; divisor += 2)
        is_prime = n % divisor != 0;
    if (is_prime)
        atomic_inc(count);
}
