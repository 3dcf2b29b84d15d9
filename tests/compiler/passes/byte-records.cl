// A record of seven bytes is read as two words that overlap, and written so too.
// emit: tuned
// has: insertelement <8 x i32>
// has: store i32
kernel void k(global const uchar *in, global uchar *out) {
    size_t first = 7 * get_global_id(0);
    uchar record[7];
    for (int j = 0; j < 7; j++) record[j] = in[first + j];
    for (int j = 0; j < 7; j++) out[first + j] = record[6 - j];
}
