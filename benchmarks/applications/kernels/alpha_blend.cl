// Lays one layer of a picture over another.
kernel void over(global const float4 *below, global const float4 *above, global float4 *out, float opacity)
{
    int i = get_global_id(0);
    float4 a = below[i], b = above[i];
    float alpha = b.w * opacity;
    out[i] = (float4)(mix(a.xyz, b.xyz, alpha), a.w + alpha * (1 - a.w));
}
