// For each key, how many entries of a sorted table are smaller.
__kernel void search(__global const uint *table, uint n, __global const uint *keys, __global uint *out)
{
    uint key = keys[get_global_id(0)], low = 0, high = n;
    while (low < high) {
        uint middle = (low + high) / 2;
        if (table[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    out[get_global_id(0)] = low;
}
