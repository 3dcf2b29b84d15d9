// A sampler keeps every read inside the image, so no gathered index is compared with its size.
// emit: tuned
// has: llvm.masked.gather
// lacks: icmp uge <8 x i32>
kernel void k(read_only image2d_t picture, global float2 *places) {
    const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    places[get_global_id(0)].x = read_imagef(picture, edge, places[get_global_id(0)]).x;
}
