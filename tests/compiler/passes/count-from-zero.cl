// All three loops are unrolled, though each item has its own start.
// emit: ir=move-invariants
// lacks: loop
kernel void k(global float *out, global const float *in, int n) {
    int x = get_global_id(0);
    float sum = 0;
    for (int i = x - 1; i <= x + 1; i++) sum += in[clamp(i, 0, n)];
    for (int i = 4 * x + 3; i >= max(4 * x, n); i--) sum += in[i];
    for (int i = max(x - 2, 0); i < min(x + 3, n); i++) sum += in[i];
    out[x] = sum;
}
