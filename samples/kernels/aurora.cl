// Edit anything: the picture follows as you type.
// Then try a typo, `while (true);` or `pixels[-1] = 0;`.

float hash(int x, int y)
{
    uint h = (uint)x * 0x9E3779B1u + (uint)y * 0x7FEB352Du;
    h = (h ^ h >> 15) * 0x846CA68Bu;
    return (h >> 8) / 16777216.0f;
}

float noise(float x, int seed)
{
    int cell = floor(x);
    float blend = smoothstep(0.0f, 1.0f, x - cell);
    return mix(hash(cell, seed), hash(cell + 1, seed), blend);
}

float3 aurora(float2 p, float time)
{
    const float3 green = (float3)(0.03f, 1.0f, 0.3f);
    const float3 violet = (float3)(0.7f, 0.06f, 1.2f);
    float3 light = 0;
    for (int i = 0; i < 4; i++) {
        float x = p.x / (1.4f - 0.5f * p.y) + 0.02f * time;
        float fold = noise(4.5f * x + 0.2f * time, i + 30);
        float hem = 0.1f + 0.09f * i + 0.11f * fold
                  + 0.1f * sin(4 * x + 1.1f * i + 0.15f * time);
        float rays = 0.65f * noise(45 * x + 9 * fold + time, i)
                   + 0.35f * noise(130 * x - 2 * time, i);
        float up = p.y - hem + 0.012f * rays;
        float glow = exp(up < 0 ? 70 * up : up * (14 * rays - 22));
        float power = noise(3 * x - 0.25f * time, i + 10);
        light += mix(green, violet, smoothstep(0.0f, 0.24f, up))
               * (glow + 0.05f * exp(-10 * fabs(up))) * power * power;
    }
    return 1.4f * light;
}

float3 scenery(float2 p, float time)
{
    float3 haze = (float3)(0.008f, 0.05f, 0.1f);
    float3 colour = mix((float3)(0.002f, 0.003f, 0.02f), haze,
                        exp(-5 * p.y)) + aurora(p, time);

    int2 cell = convert_int2_rtn(70 * p);
    float2 star = (float2)(hash(cell.x, cell.y), hash(cell.y, cell.x));
    float spot = length(70 * p - floor(70 * p) - 0.2f - 0.6f * star);
    colour += pown(hash(cell.x + 99, cell.y), 40) * exp(-90 * spot * spot)
            * (1.1f + sin(2 * time + 40 * star.x));

    for (int range = 3; range > 0; range--) {
        float ridge = 0, size = 0.05f * range;
        for (float step = 4; step < 200; step *= 2.2f) {
            ridge += size * fabs(noise(step * (p.x + 9), range) - 0.4f);
            size *= 0.45f;
        }
        float3 rock = haze * range * range * (0.06f - 0.2f * p.y);
        colour = mix(rock, colour, smoothstep(0.0f, 0.003f, p.y - ridge));
    }
    return colour;
}

kernel void shade(global uchar4 *pixels, float time)
{
    int x = get_global_id(0), width = get_global_size(0);
    int y = get_global_id(1), height = get_global_size(1);
    float2 p = (float2)(x - 0.5f * width, 0.7f * height - y) / height;

    float depth = fmax(-p.y, 0.0f);  // below the horizon lies a lake
    float wave = noise(7 / (depth + 0.08f) + time + sin(9 * p.x), 7);
    p.x += 0.08f * depth * (wave - 0.5f);
    p.y = fabs(p.y) + depth * (0.35f + 0.1f * wave);
    float3 colour = scenery(p, time) * (depth > 0 ? 0.5f - depth : 1);

    colour = 255 * sqrt(1 - exp(-colour));
    pixels[y * width + x] = convert_uchar4_sat((float4)(colour, 255));
}
