// Nine reads of a uchar16 are nine instructions, so one loop is left, and it is checked beforehand.
// emit: ir=hoist-checks
// count 18: load .*16 x i8
kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void k(global const uchar *in, global uchar *out, int pitch) {
    size_t row = get_global_id(0) * pitch;
    for (int x = 0; x < pitch; x += 16) {
        uchar16 least = 255, most = 0;
        for (int dy = 0; dy < 3; dy++)
            for (int dx = 0; dx < 3; dx++) {
                uchar16 pixels = vload16(0, in + row + dy * pitch + x + dx);
                least = min(least, pixels), most = max(most, pixels);
            }
        vstore16(most - least, 0, out + row + x);
    }
}
