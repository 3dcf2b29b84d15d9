// A flag is read before it is set, and so is a place that items try to claim.
// emit: llvm
// has: load volatile i32, ptr %v\d+, align 1
// has: load atomic i32, ptr %v\d+ seq_cst
kernel void k(global int *owners, global const int *wishes, global int *changed) {
    int i = get_global_id(0);
    if (atomic_cmpxchg(&owners[wishes[i]], -1, i) == -1) *changed = 1;
}
