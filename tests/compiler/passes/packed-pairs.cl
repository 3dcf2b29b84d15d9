// A filter of complex numbers keeps each pair side by side.
// emit: tuned
// has: fma\(<16 x float>
kernel void k(global const float2 *in, global float2 *out, constant float *weights, int count) {
    int i = get_global_id(0);
    float2 sum = 0;
    for (int tap = 0; tap < count; tap++) sum += weights[tap] * in[i + tap];
    out[i] = sum;
}
