// Corrects a lens's distortion, with bilinear interpolation between pixels of four floats.
kernel void undistort(global const float4 *in, global float4 *out, int width, int height, float k)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    float2 centre = (float2)(width, height) * 0.5f, p = (float2)(x, y) - centre;
    p = centre + p * (1 + k * dot(p, p));
    int2 cell = clamp(convert_int2(p), (int2)0, (int2)(width - 2, height - 2));
    float2 d = p - convert_float2(cell);
    int i = cell.y * width + cell.x;
    out[y * width + x] = mix(mix(in[i], in[i + 1], d.x), mix(in[i + width], in[i + width + 1], d.x), d.y);
}
