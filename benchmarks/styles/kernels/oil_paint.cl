#define LEVELS 16
kernel void oilify(global const uchar4 *in, global uchar4 *out, const int radius)
{
    const int x = get_global_id(0), y = get_global_id(1), w = get_global_size(0), h = get_global_size(1);
    int count[LEVELS];
    int4 total[LEVELS];
    for (int i = 0; i < LEVELS; ++i) { count[i] = 0; total[i] = 0; }
    for (int v = max(y - radius, 0); v <= min(y + radius, h - 1); ++v)
        for (int u = max(x - radius, 0); u <= min(x + radius, w - 1); ++u) {
            int4 p = convert_int4(in[v * w + u]);
            int bin = (77 * p.x + 150 * p.y + 29 * p.z) >> 12;
            count[bin]++;
            total[bin] += p;
        }
    int best = 0;
    for (int i = 1; i < LEVELS; ++i)
        if (count[i] > count[best]) best = i;
    out[y * w + x] = convert_uchar4(total[best] / count[best]);
}
