// A sum of floats whose result is unused is noted, and made later with no lock of its own.
// emit: tuned
// has: call fastcc void @settle
// has: (?s)load float, ptr (%v\d+), align 1\n%v\d+ = fadd float [^\n]*\nstore float %v\d+, ptr \1,
kernel void k(global const int *cells, global const float *v, volatile global float *sums) {
    volatile global float *sum = sums + cells[get_global_id(0)];
    float added = v[get_global_id(0)], old;
    do old = *sum;
    while (atomic_cmpxchg((volatile global int *)sum, as_int(old), as_int(old + added))
           != as_int(old));
}
