// A blend of two matrices is made whole, although only four channels are stored.
// emit: tuned
// has: ^; gang 1 x 1 x 1
// has: fma\(<16 x float>
// has: fadd <4 x float>
// lacks: fadd float
kernel void k(global const float16 *matrices, global const int2 *pairs, global float4 *out) {
    int2 pair = pairs[get_global_id(0)];
    float16 m = matrices[pair.x] * 0.25f + matrices[pair.y];
    out[get_global_id(0)] = m.s0123 + m.s4567 * m.s89ab + m.scdef;
}
