// The nearest centre to each point; both are rows of `features` floats.
__kernel void assign(__global const float *points, __global const float *centres,
                     __global int *nearest, int count, int features)
{
    int i = get_global_id(0), best = 0;
    float least = INFINITY;
    for (int c = 0; c < count; c++) {
        float distance = 0.0f;
        for (int f = 0; f < features; f++) {
            float d = points[i * features + f] - centres[c * features + f];
            distance += d * d;
        }
        if (distance < least) {
            least = distance;
            best = c;
        }
    }
    nearest[i] = best;
}
