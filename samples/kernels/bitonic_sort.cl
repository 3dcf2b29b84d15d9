// A bitonic sorting network. A step compares keys that lie `stride` apart, one pair a work-item,
// so that runs of `run` keys end up ascending and descending in turn.

uint first_of_pair(uint pair, uint stride)
{
    return 2 * pair - (pair & (stride - 1));
}

kernel void global_step(global uint *keys, uint run, uint stride)
{
    uint i = first_of_pair(get_global_id(0), stride);
    uint a = keys[i], b = keys[i + stride];
    bool ascending = (i & run) == 0;
    keys[i] = ascending ? min(a, b) : max(a, b);
    keys[i + stride] = ascending ? max(a, b) : min(a, b);
}

// All the steps from `stride` down to 1, once their pairs lie within a work-group's tile.
kernel void local_steps(global uint *keys, uint run, uint stride, local uint *tile)
{
    uint item = get_local_id(0), items = get_local_size(0);
    uint start = 2 * items * get_group_id(0);
    tile[item] = keys[start + item];
    tile[item + items] = keys[start + item + items];

    for (; stride > 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint i = first_of_pair(item, stride);
        uint a = tile[i], b = tile[i + stride];
        bool ascending = ((start + i) & run) == 0;
        tile[i] = ascending ? min(a, b) : max(a, b);
        tile[i + stride] = ascending ? max(a, b) : min(a, b);
    }

    barrier(CLK_LOCAL_MEM_FENCE);
    keys[start + item] = tile[item];
    keys[start + item + items] = tile[item + items];
}
