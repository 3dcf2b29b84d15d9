// A blur of float4s needs no transpose: each vector holds all the channels of some pixels.
// emit: tuned
// has: load <32 x float>
// has: fma\(<32 x float>
kernel void k(global const float4 *in, global float4 *out, constant float *weights, int count) {
    int i = get_global_id(0);
    float4 sum = 0;
    for (int tap = 0; tap < count; tap++) sum += weights[tap] * in[i + tap];
    out[i] = sum;
}
