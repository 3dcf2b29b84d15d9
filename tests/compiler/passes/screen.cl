// Vectors look for the frontier, and its lists are walked one item at a time.
// emit: tuned
// version 1
// has: ; gang 32 x 1 x 1
// has: br i1 false
// has: i64 %items
// lacks: store <8 x i32> %v\d+, ptr %v\d+, align 1|masked\.s
kernel void k(global const int *first, global const int *edges, global int *depth, int level) {
    int node = get_global_id(0);
    if (depth[node] != level) return;
    for (int e = first[node]; e < first[node + 1]; e++)
        if (depth[edges[e]] < 0) depth[edges[e]] = level + 1;
}
