// Resamples a signal at arbitrary times, by a Catmull-Rom spline through four clamped samples.
kernel void resample(global const float *signal, int last, global const float *times, global float *out)
{
    float time = times[get_global_id(0)];
    int at = (int)time;
    float t = time - at, p[4];
    for (int tap = 0; tap < 4; tap++)
        p[tap] = signal[clamp(at + tap - 1, 0, last)];
    float cubic = 3 * (p[1] - p[2]) + p[3] - p[0], square = 2 * p[0] - 5 * p[1] + 4 * p[2] - p[3];
    out[get_global_id(0)] = p[1] + 0.5f * t * (p[2] - p[0] + t * (square + t * cubic));
}
