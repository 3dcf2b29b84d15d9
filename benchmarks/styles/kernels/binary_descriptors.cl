// Describes each key point by comparing 256 pairs of pixels that lie around it.
kernel void describe(global const uchar *image, int pitch, global const int2 *points,
                     constant int *offsets, global uint *words)
{
    int i = get_global_id(0);
    global const uchar *centre = image + points[i].y * pitch + points[i].x;
    for (int word = 0; word < 8; word++) {
        uint bits = 0;
        for (int bit = 0; bit < 32; bit++) {
            constant int *pair = offsets + 2 * (32 * word + bit);
            bits |= (uint)(centre[pair[0]] < centre[pair[1]]) << bit;
        }
        words[8 * i + word] = bits;
    }
}
