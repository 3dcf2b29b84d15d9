// Each item has a run of its own, so the first tuned version does not transpose the items' vectors.
// emit: tuned
// argument 3: 256
// has: ^; gang 1 x 1 x 1
kernel void k(global const uchar16 *a, global const uchar16 *b, global uchar16 *out, int count) {
    int first = get_global_id(0) * count;
    for (int i = first; i < first + count; i++)
        out[i] = hadd(a[i], b[i]);
}
