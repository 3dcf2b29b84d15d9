// Each pass of the loop waits for the one before, so first code takes on two vectors.
// emit: llvm
// count 2: fadd <8 x float>
kernel void k(global float *sums, global const float *table, int rows, int width) {
    int i = get_global_id(0);
    float sum = 0;
    for (int row = 0; row < rows; row++) sum += table[row * width + i];
    sums[i] = sum;
}
