// Multiplies each token by the matrix of its expert, stored in blocks of 5-bit weights.
typedef struct {
    ushort d, m;
    uint qh;
    uchar qs[16];
} block_q5;

static float block_dot(global const block_q5 *b, global const float *y, int half_index)
{
    const float d = vload_half(0, (global const half *)&b->d),
                m = vload_half(0, (global const half *)&b->m);
    float sum = 0.f, sumy = 0.f;
    for (int j = 8 * half_index; j < 8 * half_index + 8; ++j) {
        const int lo = (b->qs[j] & 0x0F) | (((b->qh >> j) << 4) & 0x10);
        const int hi = (b->qs[j] >> 4) | ((b->qh >> (j + 12)) & 0x10);
        sum += lo * y[j] + hi * y[j + 16];
        sumy += y[j] + y[j + 16];
    }
    return d * sum + m * sumy;
}

kernel void mul_mat_id(global const void *weights, ulong nb1, ulong nb2, global const int *ids,
                       global const float *y, global float *dst, int ncols, local float *tmp)
{
    const int row = get_group_id(0), token = get_group_id(1), tid = get_local_id(0);
    global const block_q5 *x =
        (global const block_q5 *)((global const char *)weights + ids[token] * nb2 + row * nb1);
    tmp[tid] = 0;
    for (int ib = tid / 2; ib < ncols / 32; ib += get_local_size(0) / 2)
        tmp[tid] += block_dot(x + ib, y + token * ncols + ib * 32, tid % 2);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int s = get_local_size(0) / 2; s > 0; s >>= 1) {
        if (tid < s) tmp[tid] += tmp[tid + s];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (tid == 0) dst[token * get_num_groups(0) + row] = tmp[0];
}
