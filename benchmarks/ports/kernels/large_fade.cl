// A cross-fade of two frames of 4K video in floats, which no cache holds.
kernel void fade(global const float4 *from, global const float4 *to, global float4 *out, float share)
{
    size_t at = get_global_id(1) * get_global_size(0) + get_global_id(0);
    out[at] = mix(from[at], to[at], share);
}
