// Halves an RGBA image with a 5 x 5 Gaussian filter, addressing it by byte steps and offsets.
#define PIX(row, x) \
    convert_int4(*(__global const uchar4 *)(src + mad24(row, src_step, mad24(x, 4, src_offset))))

inline int reflect101(int i, int n) { return i < 0 ? -i : i >= n ? 2 * n - 2 - i : i; }

__kernel void pyr_down(__global const uchar *src, int src_step, int src_offset, int rows, int cols,
                       __global uchar *dst, int dst_step, int dst_offset,
                       int dst_rows, int dst_cols)
{
    const int k[5] = {1, 4, 6, 4, 1};
    int x = get_global_id(0), y = get_global_id(1);
    if (x < dst_cols && y < dst_rows) {
        int4 sum = 128;
        for (int j = -2; j <= 2; ++j) {
            int r = reflect101(2 * y + j, rows);
            for (int i = -2; i <= 2; ++i)
                sum += k[j + 2] * k[i + 2] * PIX(r, reflect101(2 * x + i, cols));
        }
        *(__global uchar4 *)(dst + mad24(y, dst_step, mad24(x, 4, dst_offset))) =
            convert_uchar4_sat(sum >> 8);
    }
}
