// However long its vector, a shuffle by a constant mask leaves no calls in tuned code.
// emit: ir=unroll
// lacks: call|select
kernel void k(global const uchar16 *v, global uchar16 *out) {
    int i = get_global_id(0);
    out[i] = shuffle(v[i], (uchar16)(2, 1, 0, 3, 6, 5, 4, 7, 10, 9, 8, 11, 14, 13, 12, 15));
}
