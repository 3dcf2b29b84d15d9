// A sampler keeps every read inside the image. Only rare paths and narrower code compare indices.
// emit: tuned
// has: llvm.masked.gather
// count 3: icmp uge <8 x i64>
kernel void k(read_only image2d_t picture, global float2 *places) {
    const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    places[get_global_id(0)].x = read_imagef(picture, edge, places[get_global_id(0)]).x;
}
