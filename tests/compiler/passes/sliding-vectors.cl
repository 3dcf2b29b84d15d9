// Each item's vector starts one byte after its neighbour's, so each channel is a run of memory.
// emit: llvm
// count 4: load <8 x i8>, ptr %v\d+, align 1
kernel void k(global uchar *out, global const uchar *in) {
    uchar4 taps = vload4(0, in + get_global_id(0));
    out[get_global_id(0)] = taps.x ^ taps.y ^ taps.z ^ taps.w;
}
