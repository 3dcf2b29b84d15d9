// Counts case-folded words in an open-addressing table keyed by their FNV-1a hash.
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

__kernel void count_words(__global const char *text, int n, volatile __global uint *keys, __global uint *counts, uint slots)
{
    int i = get_global_id(0);
    if (i >= n || !is_letter(text[i]) || (i > 0 && is_letter(text[i - 1]))) return;
    uint h = 2166136261u;
    for (; i < n && is_letter(text[i]); i++) h = (h ^ (text[i] | 0x20)) * 16777619u;
    h |= 1;
    for (uint s = h % slots;; s = (s + 1) % slots) {
        uint old = atomic_cmpxchg(&keys[s], 0, h);
        if (old == 0 || old == h) { atomic_inc(&counts[s]); return; }
    }
}

__kernel void look_up(__global const uint *hashes, __global const uint *keys, __global const uint *counts, __global uint *out, uint slots)
{
    uint h = hashes[get_global_id(0)], s = h % slots;
    while (keys[s] != h && keys[s] != 0) s = (s + 1) % slots;
    out[get_global_id(0)] = counts[s];
}
