// The logarithm is the same in every pass, and comes before the loop for the items that enter it.
// emit: ir=keep-cells
// has: ^    %\d+ = load %\d+, .* at 8:\d+\]
kernel void k(global const int *first, global const float *v, global float *out) {
    int i = get_global_id(0);
    float sum = 0;
    for (int at = first[i]; at < first[i + 1]; at++)
        sum = sum * at + log(v[i]);
    out[i] = sum;
}
