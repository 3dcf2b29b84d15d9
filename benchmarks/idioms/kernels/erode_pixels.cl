// The least of each channel within squares of five by five.
kernel void erode(global const uchar4 *image, global uchar4 *out, int pitch)
{
    int x = get_global_id(0), y = get_global_id(1);
    uchar4 least = 255;
    for (int v = 0; v < 5; v++)
        for (int u = 0; u < 5; u++)
            least = min(least, image[(y + v) * pitch + x + u]);
    out[y * get_global_size(0) + x] = least;
}
