// Counting bits one by one is done before the loop begins.
// emit: ir=move-invariants
// has: ctpop
kernel void k(global uint *values) {
    uint v = values[get_global_id(0)], count = 0;
    for (; v; v &= v - 1) count++;
    values[get_global_id(0)] = count;
}
