// Backward search of short queries in a BWT with checkpoints every 64 symbols.
typedef struct {
    uint  count[4];
    ulong lo, hi;      // the two bit planes
} occ_block;

uint occ(__global const occ_block *index, uint c, uint pos)
{
    __global const occ_block *b = &index[pos >> 6];
    ulong m = ((c & 1) ? b->lo : ~b->lo) & ((c & 2) ? b->hi : ~b->hi);
    return b->count[c] + (uint)popcount(m & ((1UL << (pos & 63)) - 1));
}

__kernel void backward_search(__global const occ_block *index, __constant uint *C, uint n,
                              __global const uchar *queries, int qlen, __global uint2 *ranges)
{
    size_t q = get_global_id(0);
    uint sp = 0, ep = n;
    for (int i = qlen - 1; i >= 0 && sp < ep; i--) {
        uint c = queries[q * qlen + i];
        sp = C[c] + occ(index, c, sp);
        ep = C[c] + occ(index, c, ep);
    }
    ranges[q] = (uint2)(sp, ep);
}
