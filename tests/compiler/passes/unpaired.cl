// Eight items read neighbours, but sixteen would gather.
// emit: llvm
// count 1: fadd <8 x float>
kernel void k(global float *sums, global const float *table, int rows) {
    int i = get_global_id(0);
    float sum = 0;
    for (int row = 0; row < rows; row++) sum += table[row * 8 + i % 8];
    sums[i] = sum;
}
