// The word and its bytes need no memory.
// emit: ir=promote
// lacks: private
kernel void k(global uint *v) {
    union { uint word; uchar bytes[4]; } pixel = {v[get_global_id(0)]};
    pixel.bytes[3] = pixel.bytes[1];
    v[get_global_id(0)] = pixel.word;
}
