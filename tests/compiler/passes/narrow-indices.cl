// Each item has a table of its own, and the offsets into them all are small.
// emit: tuned
// has: trunc <8 x i64> %v\d+ to <8 x i32>
kernel __attribute__((reqd_work_group_size(8, 1, 1))) void k(global const uchar *v, global int *out) {
    local int boxes[8][256];
    size_t i = get_global_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = boxes[get_local_id(0)][v[i]];
}
