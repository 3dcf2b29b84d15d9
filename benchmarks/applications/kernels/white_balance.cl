// Corrects each channel of an RGB image through a table of its own.
kernel void balance(global const uchar *in, global uchar *out, global const uchar *tables)
{
    int pixel = 3 * get_global_id(0);
    for (int channel = 0; channel < 3; channel++)
        out[pixel + channel] = tables[256 * channel + in[pixel + channel]];
}
