// Each pass of the loop waits for the one before, and mostly works out an address. So first code
// takes on four vectors.
// emit: llvm
// count 4: fadd <8 x float>
kernel void k(global float *sums, global const float *table, int rows, int width) {
    int i = get_global_id(0);
    float sum = 0;
    for (int row = 0; row < rows; row++) sum += table[row * width + i];
    sums[i] = sum;
}
