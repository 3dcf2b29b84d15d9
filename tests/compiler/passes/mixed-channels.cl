// Channels that are mixed with each other are better off in a vector each.
// emit: tuned
// lacks: (fma\(|fmul |fadd )<32 x float>
kernel void k(global const float4 *in, global float4 *out) {
    int i = get_global_id(0);
    float4 p = in[i], q = in[i + 4096];
    out[i] = p * dot(p, q) + q * length(p);
}
