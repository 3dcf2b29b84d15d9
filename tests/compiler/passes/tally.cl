// An addition whose result is unused needs no lock if the thread counts in its own copy.
// emit: llvm
// has: atomicrmw add
// has: (?s)load i32, ptr (%v\d+), align 1\n%v\d+ = add i32 [^\n]*\nstore i32 %v\d+, ptr \1,
kernel void k(global int *bins, global const uchar *v) {
    atomic_inc(bins + v[get_global_id(0)]);
}
