// Both usual forms of the loop become one addition, and the first guess is not even read.
// emit: ir=judge-reads
// count 2: operation=fadd
// lacks: cmpxchg|loop|load
kernel void k(volatile global float *p, float x) {
    float old;
    do old = p[0];
    while (atomic_cmpxchg((volatile global int *)p, as_int(old), as_int(old + x)) != as_int(old));
    int seen = as_int(p[1]), guess;
    do {
        guess = seen;
        seen = atomic_cmpxchg((volatile global int *)(p + 1), guess, as_int(x + as_float(guess)));
    } while (seen != guess);
}
