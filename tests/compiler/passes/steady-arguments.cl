// A width that never changes needs no division, and a radius no loop.
// emit: tuned
// argument 2: 64
// argument 3: 2
// lacks: (?:div|rem) <8 x (?:i32|double)> %\w+, %
// lacks: ptr %arguments, i64 (?:32|40)$
kernel void k(global float *out, global const float *v, int width, int radius) {
    int i = get_global_id(0);
    float sum = 0;
    for (int d = 0; d < radius; d++)
        sum += v[i / width + d];
    out[i] = sum;
}
