// A kernel that moves long vectors has lanes of its own, so its first code takes one item at a time.
// emit: llvm
// lacks: <8 x float>
kernel void k(global float16 *y, global const float16 *x, global const int *at) {
    int i = get_global_id(0);
    y[i] += x[at[i]];
}
