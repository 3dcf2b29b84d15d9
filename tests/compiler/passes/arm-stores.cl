// Three arms write to the array, and one store does so for them all.
// emit: ir=streams
// count 1: store .*private.* proved
kernel void k(global const int *code, global int *out) {
    int i = get_global_id(0), word = code[i], cells[4] = {0}, to = word >> 2 & 3;
    switch (word & 3) {
    case 0: cells[to] = i; break;
    case 1: cells[to] = -i; break;
    case 2: cells[3 - to] = word; break;
    }
    out[i] = cells[i & 3];
}
