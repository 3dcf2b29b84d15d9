#define N 24
__kernel void potrf_batched(__global const float *A, __global float *L)
{
    __local float a[N][N + 1];
    const int i = get_local_id(0);
    const size_t base = get_group_id(0) * N * N;
    for (int r = 0; r < N; r++) a[r][i] = A[base + r * N + i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < N; k++) {
        if (i == k) a[k][k] = sqrt(a[k][k]);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i > k) a[i][k] /= a[k][k];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = k + 1; j <= i; j++) a[i][j] -= a[i][k] * a[j][k];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int r = 0; r < N; r++) L[base + r * N + i] = i <= r ? a[r][i] : 0.0f;
}
