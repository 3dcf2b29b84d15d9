// Bytes that become floats stay one vector, and so do the halves that are then added.
// emit: tuned
// version 1
// has: ^; gang 1 x 1 x 1
// has: fmul <16 x float>
// has: fadd <8 x float>
// has: llvm.prefetch
kernel void k(global const uchar16 *weights, global const float16 *x, global float *out, int n) {
    local float sums[256];
    float sum = 0;
    for (int i = get_local_id(0); i < n; i += 256) {
        float16 all = convert_float16(weights[get_group_id(0) * n + i]) * x[i];
        float8 some = all.lo + all.hi;
        sum += dot(some.lo + some.hi, (float4)1);
    }
    sums[get_local_id(0)] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = sums[255 - get_local_id(0)];
}
