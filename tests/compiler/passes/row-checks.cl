// Before a row's items run one by one, the code works out how many of them fit in each buffer.
// emit: tuned
// has: ^; gang 1 x 1 x 1
// has: udiv i64 %v\d+, 64$
kernel void k(global const float16 *in, global float16 *out) {
    out[get_global_id(0)] = in[get_global_id(0)] * 2;
}
