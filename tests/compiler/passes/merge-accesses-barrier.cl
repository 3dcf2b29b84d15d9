// Without replay, a walk along the item's own block still takes four scalars at a time.
// emit: ir=merge-accesses
// count 1: global 4 x float .* merged
kernel void k(global float *out, global const float *m, int n) {
    local float sums[32];
    int own = get_local_id(0);
    float sum = 0;
    for (int j = 0; j < n; j++) sum += m[own * n + j];
    sums[own] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[own] = sums[31 - own];
}
