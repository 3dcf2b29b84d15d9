// A ragged loop over a list of indices asks early for what later ones lead to.
// emit: tuned
// version 1
// has: llvm.prefetch
kernel void k(global int *out, global const int *starts, global const int *at, global const int *v) {
    int i = get_global_id(0), sum = 0;
    for (int j = starts[i]; j < starts[i + 1]; j++) sum += v[at[j]];
    out[i] = sum;
}
