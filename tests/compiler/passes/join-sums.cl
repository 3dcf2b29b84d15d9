// Items that turn out to add to the same float share one compare-and-swap.
// emit: tuned
// has: icmp eq <8 x ptr>
// has: cmpxchg ptr %\w+, i32
kernel void k(global const int *segments, global const float *v, volatile global float *sums) {
    volatile global float *sum = sums + segments[get_global_id(0)];
    float added = v[get_global_id(0)], old;
    do old = *sum;
    while (atomic_cmpxchg((volatile global int *)sum, as_int(old), as_int(old + added))
           != as_int(old));
}
