// A gang asks for the lines of all its items, to write them, before the first takes its lock.
// emit: tuned
// has: ^define void @kernel(?:(?!atomicrmw)[^}])*llvm.prefetch\(ptr %\w+, i32 1
kernel void k(global const int *cells, global int *counts, global int *places) {
    int i = get_global_id(0);
    places[i] = atomic_inc(counts + cells[i]);
}
