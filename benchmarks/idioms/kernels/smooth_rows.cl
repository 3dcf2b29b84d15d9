// A recursive blur in place: forwards and then backwards along each work-item's row.
kernel void smooth(global float *image, int width, float keep)
{
    int row = get_global_id(0) * width;
    for (int x = 1; x < width; x++)
        image[row + x] = mix(image[row + x], image[row + x - 1], keep);
    for (int x = width - 2; x >= 0; x--)
        image[row + x] = mix(image[row + x], image[row + x + 1], keep);
}
