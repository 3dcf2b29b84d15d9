typedef struct { float scale; uchar q[16]; } block_q4;
__kernel void gemv_q4(__global const block_q4 *w, __global const float *x, __global float *y, int nblocks)
{
    __local float tmp[32];
    int row = get_group_id(0), lane = get_local_id(0);
    float acc = 0.0f;
    for (int b = lane; b < nblocks; b += 32) {
        __global const block_q4 *blk = &w[row * nblocks + b];
        float s = 0.0f;
        for (int j = 0; j < 16; j++)
            s += ((blk->q[j] & 15) - 8) * x[b * 32 + j] + ((blk->q[j] >> 4) - 8) * x[b * 32 + j + 16];
        acc += s * blk->scale;
    }
    tmp[lane] = acc;
    for (int o = 16; o; o /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < o) tmp[lane] += tmp[lane + o];
    }
    if (lane == 0) y[row] = tmp[0];
}
