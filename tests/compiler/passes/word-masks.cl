// Conditions are joined as words, and no mask is ever an operand of logic.
// emit: llvm
// has: and <8 x i32>
// lacks: (and|or|xor) <8 x i1>
kernel void k(global float *v, int is_on) {
    int i = get_global_id(0);
    float x = v[i];
    if (x > 1 && x < 2 && is_on) v[i] = 0;
}
