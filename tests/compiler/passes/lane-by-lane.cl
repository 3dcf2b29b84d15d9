// A scatter stores one lane at a time.
// emit: tuned
// has: extractelement <8 x float> %v\d+, i32 7
kernel void k(global float *out, global const float *in, global const int *at) {
    int i = get_global_id(0);
    out[at[i]] = in[i];
}
