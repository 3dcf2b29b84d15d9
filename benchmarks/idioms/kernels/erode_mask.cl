// The least byte within squares of seven by seven.
kernel void erode(global const uchar *mask, global uchar *out, int pitch)
{
    int x = get_global_id(0), y = get_global_id(1);
    uchar least = 255;
    for (int v = 0; v < 7; v++)
        for (int u = 0; u < 7; u++)
            least = min(least, mask[(y + v) * pitch + x + u]);
    out[y * get_global_size(0) + x] = least;
}
