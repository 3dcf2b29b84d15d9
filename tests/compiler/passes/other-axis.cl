// Lanes suit the second dimension, whose items leave the loop together, but the first may yet win.
// emit: tuned
// version 3
// has: ; gang 8 x
kernel void k(global const int *first, global const int *columns, global float *v, int n) {
    int row = get_global_id(0), word = get_global_id(1);
    for (int at = first[row]; at < first[row + 1]; at++) v[word * n + at] += v[word * n + columns[at]];
}
