// Long stretches become functions, except the one for a few items.
// emit: llvm
// count 2: ^define internal fastcc i1 @kernel0_stretch
// count 2: call fastcc i1 @kernel0_stretch
kernel void k(global const float *in, global float *out, local float *t, int n) {
    int id = get_local_id(0), i = get_global_id(0);
    t[id] = in[i] + in[i + n] + in[i + 2 * n];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < n) t[id] += t[id + n] + t[id + 2 * n] + t[id + 3 * n] + t[id + 4 * n] + t[id + 5 * n];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = t[id];
}
