// A kernel that asks only for its group's id gets first code without lanes.
// emit: llvm
// lacks: <8 x float>
kernel void k(global float *y, global const float *x, int n) {
    float recent[4] = {0};
    for (int i = 0; i < n; i++) recent[i & 3] += x[get_group_id(0) * n + i];
    y[get_group_id(0)] = recent[n & 3];
}
