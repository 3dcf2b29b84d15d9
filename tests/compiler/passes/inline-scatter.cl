// With a short stride the guess fails in every gang, so that must not cost a replay or a call.
// emit: tuned
// has: (?s)define void @kernel.*llvm.x86.avx2.permd.*extractelement <8 x i32> %v\d+, i32 7
kernel void k(global int *keys, int stride) {
    int pair = get_global_id(0), low = 2 * pair - (pair & (stride - 1));
    keys[low] = max(keys[low], keys[low + stride]);
}
