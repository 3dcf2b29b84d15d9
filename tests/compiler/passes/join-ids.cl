// The group only goes into the global id, so a gang may be wider than it.
// emit: tuned
// has: ; gang 32 x 1 x 1
kernel __attribute__((reqd_work_group_size(8, 1, 1))) void k(global float *v) {
    v += get_group_id(0) * get_local_size(0);
    v[get_local_id(0)] *= 2;
}
