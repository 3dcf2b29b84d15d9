// A ragged loop over a list of indices asks early for the counters that later ones lead to.
// emit: tuned
// version 1
// has: llvm.prefetch\(ptr %\w+, i32 1
kernel void k(global int *counts, global const int *starts, global const int *at) {
    int i = get_global_id(0);
    for (int j = starts[i], end = starts[i + 1]; j < end; j++) atomic_inc(counts + at[j]);
}
