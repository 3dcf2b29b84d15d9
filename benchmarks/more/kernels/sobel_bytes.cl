// Grey from packed RGB bytes, then the Sobel edge strength of the grey image.
__kernel void to_grey(__global const uchar *rgb, __global uchar *grey)
{
    int i = get_global_id(0);
    grey[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

__kernel void sobel(__global const uchar *grey, __global uchar *edges, int width, int height)
{
    int x = get_global_id(0), y = get_global_id(1);
    int strength = 0;
    if (x > 0 && y > 0 && x < width - 1 && y < height - 1) {
        __global const uchar *p = grey + y * width + x;
        int across = p[1 - width] + 2 * p[1] + p[1 + width] - p[-1 - width] - 2 * p[-1] - p[width - 1];
        int down = p[width - 1] + 2 * p[width] + p[width + 1] - p[-1 - width] - 2 * p[-width] - p[1 - width];
        strength = abs(across) + abs(down);
    }
    edges[y * width + x] = convert_uchar_sat(strength);
}
