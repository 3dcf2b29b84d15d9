// A depthwise convolution with four channels in each element, as in networks for phones.
kernel void convolve(global const float4 *in, global const float4 *weights, global float4 *out,
                     int side, int slices)
{
    int slice = get_global_id(0), x = get_global_id(1), y = get_global_id(2);
    float4 sum = 0;
    for (int j = 0; j < 3; j++)
        for (int i = 0; i < 3; i++)
            sum = mad(in[((y + j) * (side + 2) + x + i) * slices + slice],
                      weights[(j * 3 + i) * slices + slice], sum);
    out[(y * side + x) * slices + slice] = clamp(sum, 0.0f, 6.0f);
}
