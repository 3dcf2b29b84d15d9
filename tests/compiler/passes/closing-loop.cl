// A pointer that walks to an end is checked before its loop too.
// emit: ir=hoist-checks
// has: load .* proved
kernel void k(global const int *starts, global const int *v, global int *out) {
    int i = get_global_id(0), sum = 0;
    for (global const int *p = v + starts[i], *end = v + starts[i + 1]; p != end; p++) sum += *p;
    out[i] = sum;
}
