// One round of Bellman-Ford: each vertex takes the best offer of its incoming edges.
__kernel void relax(__global const int *first_edge, __global const int *sources,
                    __global const int *weights, __global const int *before, __global int *after)
{
    int v = get_global_id(0);
    int best = before[v];
    for (int e = first_edge[v]; e < first_edge[v + 1]; e++)
        best = min(best, before[sources[e]] + weights[e]);
    after[v] = best;
}
