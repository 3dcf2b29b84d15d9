// A loop whose pointer moves on only in an inner loop is not taken for one that waits.
// emit: ir=give-way
// lacks: yield
kernel void k(global const uchar *bytes, global const uint *starts, global uint *out) {
    uint i = get_global_id(0), numbers = 0;
    for (global const uchar *p = bytes + starts[i], *end = bytes + starts[i + 1]; p < end;) {
        while (*p++ & 128);
        numbers++;
    }
    out[i] = numbers;
}
