// The first step in thinning out detections: for each box, a bit for each later one that overlaps it.
#define BITS 64

float area(float4 box) { return (box.z - box.x) * (box.w - box.y); }

kernel void find_overlaps(global const float4 *boxes, global ulong *masks)
{
    local float4 others[BITS];
    int i = get_global_id(0), own = get_local_id(0), word = get_group_id(1);
    others[own] = boxes[word * BITS + own];
    barrier(CLK_LOCAL_MEM_FENCE);
    float4 box = boxes[i];
    ulong bits = 0;
    if (word >= get_group_id(0))
        for (int j = word == get_group_id(0) ? own + 1 : 0; j < BITS; j++) {
            float2 side = fmax(fmin(box.zw, others[j].zw) - fmax(box.xy, others[j].xy), 0);
            if (3 * side.x * side.y > area(box) + area(others[j]))
                bits |= 1UL << j;
        }
    masks[i * get_num_groups(1) + word] = bits;
}
