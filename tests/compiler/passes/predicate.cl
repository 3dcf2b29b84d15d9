// A filter's loop has no branch on the data: a write that does not count goes to spare memory.
// emit: tuned
// version 4
// has: select i1 %\w+, ptr %\w+, ptr %\w+, !unpredictable
kernel void k(global const int *first, global const int *in, global int *out) {
    int i = get_global_id(0), kept = first[i];
    for (int at = first[i]; at < first[i + 1]; at++)
        if (in[at] > 0) out[kept++] = in[at];
}
