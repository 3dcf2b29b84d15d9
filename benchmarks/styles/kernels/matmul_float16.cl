// A product of matrices as it is written for a processor: one item makes 16 columns of a row.
kernel void multiply(global const float *A, global const float *B, global float *C, int K, int N) {
    int c = get_global_id(0), r = get_global_id(1);
    float16 acc = 0;
    for (int k = 0; k < K; k++) acc += A[r * K + k] * vload16(c, B + k * N);
    vstore16(acc, c, C + r * N);
}
