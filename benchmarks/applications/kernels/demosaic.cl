// Fills in the colours of a camera's RGGB mosaic, whose rows and columns have a border of one.
kernel void demosaic(global const ushort *raw, global float *rgb, int width)
{
    int x = get_global_id(0), y = get_global_id(1), pitch = width + 2;
    int i = (y + 1) * pitch + x + 1, o = 3 * (y * width + x);
    float own = raw[i], across = (raw[i - 1] + raw[i + 1]) / 2.0f;
    float along = (raw[i - pitch] + raw[i + pitch]) / 2.0f;
    float corners = (raw[i - pitch - 1] + raw[i - pitch + 1] + raw[i + pitch - 1] + raw[i + pitch + 1]) / 4.0f;
    if (y % 2 == 0 && x % 2 == 0) {
        rgb[o] = own, rgb[o + 1] = (across + along) / 2, rgb[o + 2] = corners;
    } else if (y % 2 == 0) {
        rgb[o] = across, rgb[o + 1] = own, rgb[o + 2] = along;
    } else if (x % 2 == 0) {
        rgb[o] = along, rgb[o + 1] = own, rgb[o + 2] = across;
    } else {
        rgb[o] = corners, rgb[o + 1] = (across + along) / 2, rgb[o + 2] = own;
    }
}
