// Half-pixel motion compensation of 8 x 8 blocks with the six-tap filter of H.264.
inline short8 ld(global const uchar *p) { return convert_short8(vload8(0, p)); }

inline short8 six(global const uchar *p, ptrdiff_t s)
{
    return ld(p - 2 * s) + ld(p + 3 * s) - (short)5 * (ld(p - s) + ld(p + 2 * s))
         + (short)20 * (ld(p) + ld(p + s));
}

kernel void predict(global const uchar *ref, int stride, global const short2 *mvs,
                    global uchar *out, int bw)
{
    const int bx = get_global_id(0), y = get_global_id(1);
    const short2 mv = mvs[(y >> 3) * bw + bx];
    global const uchar *p = ref + (y + 16 + (mv.y >> 1)) * stride + bx * 8 + 16 + (mv.x >> 1);
    uchar8 r;
    switch ((mv.x & 1) | (mv.y & 1) << 1) {
    case 0:
        r = vload8(0, p);
        break;
    case 1:
        r = convert_uchar8_sat((six(p, 1) + (short)16) >> 5);
        break;
    case 2:
        r = convert_uchar8_sat((six(p, stride) + (short)16) >> 5);
        break;
    default: {
        int8 t[6];
        for (int i = 0; i < 6; i++) t[i] = convert_int8(six(p + (i - 2) * stride, 1));
        r = convert_uchar8_sat((t[0] + t[5] - 5 * (t[1] + t[4]) + 20 * (t[2] + t[3]) + 512) >> 10);
    }
    }
    vstore8(r, y * bw + bx, out);
}
