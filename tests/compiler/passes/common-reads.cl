// Both arms read the same element, which is gathered once.
// emit: ir=common-reads
// count 1: load .*float
kernel void k(global const int *picks, global const float *table, global float *out) {
    int pick = picks[get_global_id(0)];
    out[get_global_id(0)] = pick & 1 ? table[pick >> 1] : -table[pick >> 1];
}
