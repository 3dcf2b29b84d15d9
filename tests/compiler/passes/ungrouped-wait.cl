// Without its barrier, a loop that waits for an earlier group must give way to the gang's others.
// emit: ir=unroll
// has: yield
// lacks: barrier
kernel __attribute__((reqd_work_group_size(1, 1, 1))) void k(global int *out) {
    int group = get_group_id(0);
    while (group && !out[group - 1]) barrier(CLK_GLOBAL_MEM_FENCE);
    out[group] = group + 1;
}
