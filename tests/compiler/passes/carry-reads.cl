// The greatest so far is not gathered again, and a filter does not read back what it wrote.
// emit: ir=keep-cells
// count 2: ^ {6}.*= load
kernel void k(global const float *in, global float *out, int n, int count) {
    int i = get_global_id(0), best = 0;
    for (int j = 1; j < count; j++)
        if (in[j * n + i] > in[best * n + i]) best = j;
    for (int j = 1; j < count; j++)
        out[i * count + j] += best * out[i * count + j - 1];
}
