#define K 8
#define WG 64
// Each item keeps a sorted list; the group then pops the best head K times.
__kernel void topk_rows(__global const float *logits, __global float *values, __global int *ids, int n)
{
    __local float lv[WG];
    __local int li[WG];
    int tid = get_local_id(0), row = get_group_id(0);
    float v[K]; int id[K];
    for (int k = 0; k < K; k++) { v[k] = -FLT_MAX; id[k] = -1; }
    logits += (size_t)row * n;
    for (int i = tid; i < n; i += WG) {
        float x = logits[i];
        if (x > v[K - 1]) {
            int k = K - 1;
            for (; k > 0 && v[k - 1] < x; k--) { v[k] = v[k - 1]; id[k] = id[k - 1]; }
            v[k] = x; id[k] = i;
        }
    }
    int head = 0;
    for (int k = 0; k < K; k++) {
        lv[tid] = v[head]; li[tid] = id[head];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int s = WG / 2; s > 0; s >>= 1) {
            if (tid < s && (lv[tid + s] > lv[tid] || (lv[tid + s] == lv[tid] && li[tid + s] < li[tid]))) {
                lv[tid] = lv[tid + s]; li[tid] = li[tid + s];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (li[0] == id[head]) { values[row * K + k] = lv[0]; ids[row * K + k] = li[0]; head++; }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
