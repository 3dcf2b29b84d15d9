// Away from the table's end, the two values that are interpolated come in one read.
// emit: ir=merge-accesses
// has: load .*global 2 x float
kernel void k(global float *values, global const float *table, int last) {
    float v = values[get_global_id(0)];
    int at = v;
    values[get_global_id(0)] = mix(table[at], table[min(at + 1, last)], v - at);
}
