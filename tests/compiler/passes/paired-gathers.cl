// A loop that must gather at any width overlaps the reads of two vectors.
// emit: llvm
// count 2: fadd <8 x float>
kernel void k(global float *sums, global const float *table, global const int *at) {
    int i = get_global_id(0);
    float sum = 0;
    for (int row = 0; row < 9; row++) sum += table[at[i] + row];
    sums[i] = sum;
}
