// A flag that all work-items share is read first, and written only if that changes it.
// emit: tuned
// has: icmp eq i32 %\w+, 7
kernel void k(global const float *v, global int *found) {
    if (v[get_global_id(0)] > 0) *found = 7;
}
