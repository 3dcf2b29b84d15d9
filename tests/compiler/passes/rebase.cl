// The shared start of a gather moves into its indices, which may then have been negative.
// emit: tuned
// has: llvm.smax\(i64 %v\d+, i64 -\d+\)
kernel void k(global float *out, global const float *table, global const int *delta, int centre) {
    int i = get_global_id(0);
    out[i] = (table + centre)[delta[i]];
}
