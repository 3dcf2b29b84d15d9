// Three channels of a float4 are packed with the fourth, also beside a sum of the weights.
// emit: tuned
// has: fma\(<32 x float>
kernel void k(global const float4 *in, global float3 *out, constant float *weights, int count) {
    int i = get_global_id(0);
    float3 sum = 0;
    float total = i;
    for (int tap = 0; tap < count; tap++) {
        sum += weights[tap] * in[i + tap].xyz;
        total += weights[tap];
    }
    out[i] = sum / total;
}
