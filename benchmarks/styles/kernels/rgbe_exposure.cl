// Scales the channels of RGBE pixels, which it decodes and encodes through unions.
typedef union {
    uint word;
    uchar byte[4];
    struct { uchar r, g, b, e; } c;
} Rgbe;

typedef union {
    float f;
    int i;
} Bits;

void decode(Rgbe p, float *r, float *g, float *b)
{
    if (!p.c.e) {
        *r = *g = *b = 0;
        return;
    }
    float s = ldexp(1.f, p.c.e - 136);
    *r = p.c.r * s;
    *g = p.c.g * s;
    *b = p.c.b * s;
}

Rgbe encode(const float *v)
{
    Rgbe o = {0};
    Bits top = {fmax(v[0], fmax(v[1], v[2]))};
    if (top.f < 1e-30f) return o;
    int e = (top.i >> 23) - 126;
    for (int k = 0; k < 3; k++) o.byte[k] = (uchar)(v[k] * as_float((135 - e) << 23));
    o.c.e = e + 128;
    return o;
}

__kernel void expose(__global const uint *in, __global uint *out, uint n, float r, float g, float b)
{
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) {
        Rgbe p;
        float v[3];
        p.word = in[i];
        decode(p, v, v + 1, v + 2);
        v[0] *= r;
        v[1] *= g;
        v[2] *= b;
        out[i] = encode(v).word;
    }
}
