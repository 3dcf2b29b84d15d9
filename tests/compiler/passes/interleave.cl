// The same element of every item's array is one vector.
// A write under a branch blends, and LLVM must not make a masked store of that.
// emit: llvm
// has: llvm.arithmetic.fence
// has: store <8 x float> %v\d+, ptr %v\d+, align 1
kernel void k(global int *v, int n) {
    float own[100];
    for (int j = 0; j < n; j++) own[j] = get_global_id(0) + j;
    if (v[get_global_id(0)] > 0) own[n] = 0;
    v[get_global_id(0)] = own[n / 2];
}
