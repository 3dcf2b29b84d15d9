// The least of a list's scattered integers is found in a vector register.
// emit: tuned
// has: ^; gang 1 x 1 x 1
// has: smin\(<4 x i32>
kernel void k(global const int *first, global const int *edges, global const int *in, global int *out) {
    int node = get_global_id(0), least = INT_MAX;
    for (int e = first[node]; e < first[node + 1]; e++) least = min(least, in[edges[e]] + 1);
    out[node] = least;
}
