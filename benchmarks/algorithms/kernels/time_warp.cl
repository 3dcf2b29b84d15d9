// Banded dynamic time warping of a query against every window of a series.
#define LEN 48
__kernel void dtw(__global const float *series, __constant float *query, __global float *dist, int band)
{
    int g = get_global_id(0);
    float a[LEN + 1], b[LEN + 1];
    float *prev = a, *cur = b;
    for (int j = 0; j <= LEN; j++) a[j] = b[j] = INFINITY;
    prev[0] = 0;
    for (int i = 1; i <= LEN; i++) {
        int lo = max(1, i - band), hi = min(LEN, i + band);
        cur[lo - 1] = INFINITY;
        for (int j = lo; j <= hi; j++) {
            float d = query[i - 1] - series[g + j - 1];
            cur[j] = d * d + fmin(prev[j - 1], fmin(prev[j], cur[j - 1]));
        }
        float *t = prev; prev = cur; cur = t;
    }
    dist[g] = prev[LEN];
}
