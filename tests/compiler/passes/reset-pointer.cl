// A pointer that a loop sets back to its array's start still leads into that array.
// emit: ir=unpack-pointers
// lacks: pack_pointer
kernel void k(global const float *ring, global float *out, int length, int taps) {
    global const float *p = ring + get_global_id(0);
    float sum = 0;
    for (int tap = 0; tap < taps; tap++) {
        sum += *p;
        if (++p == ring + length) p = ring;
    }
    out[get_global_id(0)] = sum;
}
