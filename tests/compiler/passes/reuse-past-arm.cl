// One arm's write does not make the other arm read again.
// emit: ir=inline
// count 2: = load
kernel void k(global const int *a, global const int *b, global int *out) {
    int i = get_global_id(0);
    if (a[i] < b[i]) out[i] = a[i];
    else out[i + 1] = b[i];
}
