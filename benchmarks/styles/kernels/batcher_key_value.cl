#define SIZE 256U
inline void order(__local uint *key, __local uint *val, uint a, uint b)
{
    if (key[a] > key[b]) {
        uint t = key[a]; key[a] = key[b]; key[b] = t;
        t = val[a]; val[a] = val[b]; val[b] = t;
    }
}
// Batcher's odd-even merge network on arrays of SIZE pairs
__kernel void batcher(__global const uint *keysIn, __global uint *keysOut, __global uint *indexOut)
{
    __local uint key[SIZE], val[SIZE];
    const uint me = get_local_id(0), base = get_group_id(0) * SIZE;
    for (uint i = me; i < SIZE; i += SIZE / 2) { key[i] = keysIn[base + i]; val[i] = i; }
    for (uint run = 1; run < SIZE; run *= 2)
        for (uint gap = run; gap > 0; gap /= 2) {
            uint at = 2 * me - (me & (gap - 1));
            barrier(CLK_LOCAL_MEM_FENCE);
            if (gap == run) order(key, val, at, at + gap);
            else if ((me & (run - 1)) >= gap) order(key, val, at - gap, at);
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = me; i < SIZE; i += SIZE / 2) { keysOut[base + i] = key[i]; indexOut[base + i] = val[i]; }
}
