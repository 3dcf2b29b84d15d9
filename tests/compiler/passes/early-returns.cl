// A helper's early returns become selects, so that the index can be guessed to step evenly.
// emit: ir=promote
// count 2: select
// lacks: jump
int inside(int i, int n) {
    if (i < 0) return 0;
    if (i >= n) return n - 1;
    return i;
}
kernel void k(global float *out, global const float *in, int n) {
    int i = get_global_id(0);
    out[i] = in[inside(i - 1, n)];
}
