// Thirty-two searches at once: one bit of the mask for each source.
__kernel void spread(__global const int *first, __global const int *to, __global const uint *front,
                     __global const uint *seen, __global uint *next, int n)
{
    int v = get_global_id(0);
    if (v >= n || front[v] == 0) return;
    for (int e = first[v]; e < first[v + 1]; e++) {
        uint fresh = front[v] & ~seen[to[e]];
        if (fresh) atomic_or(&next[to[e]], fresh);
    }
}

__kernel void commit(__global uint *front, __global uint *seen, __global uint *next, int n)
{
    int v = get_global_id(0);
    if (v >= n) return;
    seen[v] |= front[v] = next[v];
    next[v] = 0;
}
