// A morphological gradient. Each work-item is a group, and takes a row 16 pixels at a time.
kernel void gradient(global const uchar *in, global uchar *out, uint width)
{
    size_t y = get_global_id(0), pitch = width + 2;
    for (uint x = 0; x < width; x += 16) {
        uchar16 least = 255, most = 0;
        for (uint dy = 0; dy < 3; dy++)
            for (uint dx = 0; dx < 3; dx++) {
                uchar16 pixels = vload16(0, in + (y + dy) * pitch + x + dx);
                least = min(least, pixels);
                most = max(most, pixels);
            }
        vstore16(most - least, 0, out + y * width + x);
    }
}
