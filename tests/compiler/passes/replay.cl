// The last, partial gang is left to narrower code.
// emit: tuned
// has: call fastcc void @kernel_narrow
kernel void k(global float *v, int n) {
    int i = get_global_id(0);
    if (i < n) v[i] += 1;
}
