// Each page collects its share of the rank of those that link to it.
kernel void collect(global const int *first, global const int *sources, global const float *rank,
                    global const int *links, global float *next, int n)
{
    int page = get_global_id(0);
    float sum = 0;
    for (int e = first[page]; e < first[page + 1]; e++)
        sum += rank[sources[e]] / links[sources[e]];
    next[page] = 0.15f / n + 0.85f * sum;
}
