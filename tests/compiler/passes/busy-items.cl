// Between barriers, only the gangs that hold the first n items run.
// emit: llvm
// has: call i64 @llvm.umin\(i64 %length, i64 %v\d+\)
kernel void k(local int *t, uint n) {
    uint id = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < n) t[id] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
}
