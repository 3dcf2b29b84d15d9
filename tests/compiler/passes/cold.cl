// What sin() does for huge angles stays out of line, and so does not narrow the gang.
// emit: tuned
// has: ; gang 32 x 1 x 1
// has: ^define internal .* @shared
kernel void k(global float *v) {
    int i = get_global_id(0);
    v[i] = sin(v[i]);
}
