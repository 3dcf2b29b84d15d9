// Filters the samples in a ring buffer, with a pointer that wraps around at its end.
kernel void fir(global const float *ring, int length, int head, constant float *taps, int count,
                global float *out)
{
    int i = get_global_id(0);
    global const float *p = ring + (head + i) % length;
    float sum = 0;
    for (int t = 0; t < count; t++) {
        sum += taps[t] * *p;
        if (++p == ring + length) p = ring;
    }
    out[i] = sum;
}
