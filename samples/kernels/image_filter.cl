// Samplers convert every pixel format to float4, and decide what lies beyond the edges.

// One direction of a Gaussian blur. Colours are weighted by their alpha, so that those of
// transparent pixels do not bleed into the rest.
kernel void blur(read_only image2d_t source, write_only image2d_t target, sampler_t sampler,
                 int2 direction, float sigma)
{
    int2 pixel = (int2)(get_global_id(0), get_global_id(1));
    int radius = ceil(3 * sigma);
    float4 sum = 0;
    float weights = 0;
    for (int offset = -radius; offset <= radius; offset++) {
        float weight = exp(-0.5f * offset * offset / (sigma * sigma));
        float4 colour = read_imagef(source, sampler, pixel + offset * direction);
        sum += weight * colour.w * (float4)(colour.xyz, 1);
        weights += weight;
    }
    write_imagef(target, pixel, (float4)(sum.xyz / fmax(sum.w, FLT_MIN), sum.w / weights));
}

kernel void correct_gamma(read_only image2d_t source, write_only image2d_t target,
                          sampler_t sampler, float gamma)
{
    int2 pixel = (int2)(get_global_id(0), get_global_id(1));
    float4 colour = read_imagef(source, sampler, pixel);
    write_imagef(target, pixel, (float4)(powr(colour.xyz, 1 / gamma), colour.w));
}
