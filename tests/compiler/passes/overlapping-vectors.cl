// Scalar code reads each of several overlapping vectors whole.
// emit: tuned
// has: ^; gang 1 x 1 x 1
// lacks: zext i8
kernel void k(global const uchar *row, global const int *at, global short8 *out) {
    global const uchar *p = row + at[get_global_id(0)];
    out[get_global_id(0)] = convert_short8(vload8(0, p)) + convert_short8(vload8(0, p + 1))
        - convert_short8(vload8(0, p + 3));
}
