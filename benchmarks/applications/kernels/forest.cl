// Sums the leaves of decision trees. Each is a heap of 512 nodes, and a leaf has no feature.
kernel void predict(global const float *samples, global const int *features,
                    global const float *values, global float *out, int trees, int columns)
{
    int i = get_global_id(0);
    float sum = 0;
    for (int root = 0; root < 512 * trees; root += 512) {
        int node = 0;
        while (features[root + node] >= 0)
            node = 2 * node + 1 + (samples[i * columns + features[root + node]] > values[root + node]);
        sum += values[root + node];
    }
    out[i] = sum;
}
