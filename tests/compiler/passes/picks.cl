// A shuffle by a mask that is read takes each channel out of one vector, with no selections.
// emit: tuned
// version 1
// has: ^; gang 1 x 1 x 1
// has: extractelement <16 x i8> %v\d+, i8 %v\d+
kernel void k(global const uchar16 *v, global const uchar16 *masks, global uchar16 *out) {
    int i = get_global_id(0);
    out[i] = shuffle(v[i], masks[i]);
}
