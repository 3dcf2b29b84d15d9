// The checks of a low-density code, each over its own bits, for many received words.
kernel void weakest(global const char *beliefs, global const int *check_start,
                    global const ushort *bit, global char *out, int bits)
{
    int check = get_global_id(0), word = get_global_id(1), least = 127, sign = 1;
    for (int at = check_start[check]; at < check_start[check + 1]; at++) {
        int belief = beliefs[word * bits + bit[at]];
        least = min(least, (int)abs(belief));
        if (belief < 0) sign = -sign;
    }
    out[word * get_global_size(0) + check] = sign * least;
}
