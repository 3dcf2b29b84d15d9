// Nearly every gang has an item that takes the rare arm, so the read is not taken to be contiguous.
// emit: llvm
// lacks: load <8 x float>, ptr %v\d+, align 1
kernel void k(global const float *in, global float *out) {
    int i = get_global_id(0);
    out[i] = in[i % 6 == 5 ? i - 5 : i + 1];
}
