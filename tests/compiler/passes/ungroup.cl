// Each group is one item, and yet they run in vectors.
// emit: tuned
// has: fmul <8 x float>
kernel __attribute__((reqd_work_group_size(1, 1, 1))) void k(global float *v) {
    local float own[2];
    own[1] = v[get_group_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    v[get_group_id(0)] = own[1] * get_num_groups(0);
}
