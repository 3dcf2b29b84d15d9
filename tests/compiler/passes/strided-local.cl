// After a barrier, neighbouring reads are merged if they are strided.
// emit: ir=merge-accesses
// count 2: load .*local 2 x float .* merged
// count 2: load .*local 1 x float
__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void k(global float *v, int n) {
    local float tile[128];
    int i = get_local_id(0);
    tile[i] = tile[i + 64] = v[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    v[i] = tile[2 * i] * tile[2 * i + 1] + tile[i] * tile[i + 1] + tile[4 * i] * tile[4 * i + 1];
}
