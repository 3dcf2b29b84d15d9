// A table of 16 words is two vectors, which are permuted.
// emit: tuned
// has: call <8 x i32> @llvm.x86.avx2.permd
// has: @data.*\n.*load <8 x i32>
constant float levels[16] = {0, 1, 2, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 160, 192, 255};
kernel void k(global float *out, global const int *codes) {
    int i = get_global_id(0);
    out[i] = levels[codes[i]];
}
