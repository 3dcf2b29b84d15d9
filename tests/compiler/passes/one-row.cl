// The items of a row walk the same list, so a gang of one row needs no masks.
// emit: tuned
// has: ; gang (32|64) x 1 x 1
kernel void k(global const int *first, global const int *columns, global const float *b,
              global float *c, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int at = first[y]; at < first[y + 1]; at++) sum += b[columns[at] * n + x];
    c[y * n + x] = sum;
}
