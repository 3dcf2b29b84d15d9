// The sum of the halves is one operation, and the sum before it another.
// emit: llvm
// count 1: fadd <16 x float>
// count 1: fadd <8 x float>
// lacks: fadd float
kernel void k(global const float16 *in, global float16 *out) {
    size_t i = get_group_id(0);
    float16 v = in[i] + in[i + 1];
    v.hi += v.lo;
    out[i] = sqrt(v);
}
