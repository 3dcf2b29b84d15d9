// Each step needs the one before, so only another part of the gang can fill the waits.
// emit: tuned
// has: ; gang 32 x 1 x 1 in order
kernel void k(global float *v) {
    int i = get_global_id(0);
    v[i] = exp(exp(v[i]));
}
