// The idle lanes of a read before the start of local memory are masked off, with no call.
// emit: tuned
// has: llvm.masked.load
kernel void k(global int *v, local int *sums, int distance) {
    int id = get_local_id(0);
    sums[id] = v[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id >= distance) v[get_global_id(0)] = sums[id - distance];
}
