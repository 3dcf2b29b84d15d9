// 512-point complex FFT, 64 threads, three radix-8 passes through LDS
#define CMUL(a, b) ((float2)((a).x * (b).x - (a).y * (b).y, (a).x * (b).y + (a).y * (b).x))
#define MULNI(a) ((float2)((a).y, -(a).x))
#define BFLY(a, b) { float2 t_ = a; a = t_ + b; b = t_ - b; }

inline void dft8(float2 *v)
{
    BFLY(v[0], v[4]); BFLY(v[1], v[5]); BFLY(v[2], v[6]); BFLY(v[3], v[7]);
    v[5] = (v[5] + MULNI(v[5])) * M_SQRT1_2_F;
    v[6] = MULNI(v[6]);
    v[7] = (MULNI(v[7]) - v[7]) * M_SQRT1_2_F;
    BFLY(v[0], v[2]); BFLY(v[1], v[3]); BFLY(v[4], v[6]); BFLY(v[5], v[7]);
    v[3] = MULNI(v[3]);
    v[7] = MULNI(v[7]);
    BFLY(v[0], v[1]); BFLY(v[2], v[3]); BFLY(v[4], v[5]); BFLY(v[6], v[7]);
}

__constant int rev3[8] = {0, 4, 2, 6, 1, 5, 3, 7};

__kernel void fft512(__global const float2 *in, __global float2 *out)
{
    __local float2 lds[512];
    const int me = get_local_id(0), base = get_group_id(0) * 512;
    float2 v[8];
    for (int r = 0; r < 8; r++) v[r] = in[base + me + 64 * r];

    for (int Ns = 1; Ns < 512; Ns *= 8) {
        int k = me & (Ns - 1);
        float angle = -2.0f * M_PI_F * k / (Ns * 8);
        float2 w1 = (float2)(cos(angle), sin(angle)), w = w1;
        #pragma unroll
        for (int r = 1; r < 8; r++) { v[r] = CMUL(v[r], w); w = CMUL(w, w1); }
        dft8(v);
        #pragma unroll
        for (int r = 0; r < 8; r++) lds[(me - k) * 8 + k + r * Ns] = v[rev3[r]];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int r = 0; r < 8; r++) v[r] = lds[me + 64 * r];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int r = 0; r < 8; r++) out[base + me + 64 * r] = v[r];
}
