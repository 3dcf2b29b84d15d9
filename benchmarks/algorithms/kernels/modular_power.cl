// Fermat tests on odd 63-bit candidates, by Montgomery multiplication.
ulong mont_mul(ulong a, ulong b, ulong n, ulong ninv)
{
    ulong hi = mul_hi(a, b), t = mul_hi(a * b * ninv, n);
    return hi < t ? hi - t + n : hi - t;
}
__kernel void fermat(__global const ulong *candidates, __global ulong *residues, uint base)
{
    size_t id = get_global_id(0);
    ulong n = candidates[id], ninv = n;
    for (int i = 0; i < 5; i++) ninv *= 2 - n * ninv;
    ulong r = (0 - n) % n, b = 0;
    for (uint i = 0; i < base; i++) { b += r; if (b >= n) b -= n; }
    for (ulong e = n - 1; e; e >>= 1) {
        if (e & 1) r = mont_mul(r, b, n, ninv);
        b = mont_mul(b, b, n, ninv);
    }
    residues[id] = mont_mul(r, 1, n, ninv);
}
