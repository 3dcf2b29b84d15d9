// Counts each channel's values straight into global memory, as a first version of it would.
kernel void count(global const uchar4 *pixels, global int *bins, int width, int height)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    uchar4 pixel = pixels[y * width + x];
    atomic_inc(bins + pixel.x);
    atomic_inc(bins + 256 + pixel.y);
    atomic_inc(bins + 512 + pixel.z);
}
