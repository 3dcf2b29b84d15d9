// A bound that an atomic could change is read once, if the two buffers lie apart.
// emit: ir=hoist-checks
// has: = apart
// has: loop brief
kernel void k(global int *depth, global const int *first, global const int *edges) {
    int i = get_global_id(0);
    for (int e = first[i]; e < first[i + 1]; e++) atomic_min(depth + edges[e], i);
}
