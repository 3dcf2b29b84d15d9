// No vector unit has a product of 128 bits.
// emit: llvm
// count 4: mul <8 x i64> %v\d+, %v\d+\n.*bitcast
// lacks: x i128>
kernel void k(global ulong *v, ulong factor) {
    v[get_global_id(0)] = mul_hi(v[get_global_id(0)], factor);
}
