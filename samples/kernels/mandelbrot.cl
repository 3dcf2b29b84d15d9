#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
#else
typedef float real;
#endif

// `left` and `top` are the first pixel's place in the complex plane, and `step` is a pixel's size.
kernel void mandelbrot(global uchar *rgb, real left, real top, real step, int limit)
{
    real cx = left + (int)get_global_id(0) * step;
    real cy = top - (int)get_global_id(1) * step;
    real x = 0, y = 0;
    int count = 0;
    for (; count < limit && x * x + y * y < 256; count++) {
        real next_x = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next_x;
    }

    float3 colour = 0;
    if (count < limit) {
        // How far the point overshot gives a fraction of a count, which smooths the bands away.
        float escape = fmax(count + 3 - log2(log2((float)(x * x + y * y))), 1.0f);
        float3 wave = cos(0.9f * sqrt(escape) + (float3)(1.7f, 2.15f, 2.7f));
        colour = 0.5f + 0.5f * wave;
    }
    size_t pixel = get_global_id(1) * get_global_size(0) + get_global_id(0);
    vstore3(convert_uchar3_sat(255 * colour), pixel, rgb);
}
