// One whose inner loop starts afresh each time can only be waiting.
// emit: ir=give-way
// has: yield
kernel void k(global int *flags, int count) {
    flags[get_global_id(0)] = 1;
    for (int arrived = 0; arrived < count;) {
        arrived = 0;
        for (int i = 0; i < count; i++) arrived += flags[i];
    }
}
