// Click-through prediction: a second-order factorization machine with 16 factors.
__kernel void predict(__global const int *row_ptr, __global const int *feature, __global const float *value,
                      __global const float *w, __global const float16 *v, float bias,
                      __global float *prob, int n_rows)
{
    int row = get_global_id(0);
    if (row < n_rows) {
        float linear = bias;
        float16 sum = 0.0f, sum_sq = 0.0f;
        for (int k = row_ptr[row]; k < row_ptr[row + 1]; ++k) {
            float16 t = v[feature[k]] * value[k];
            linear += w[feature[k]] * value[k];
            sum += t;
            sum_sq = mad(t, t, sum_sq);
        }
        float16 d = sum * sum - sum_sq;
        float8 h = d.even + d.odd;
        prob[row] = 1.0f / (1.0f + exp(-linear - 0.5f * dot(h.lo + h.hi, (float4)(1.0f))));
    }
}
