// Written for a CPU: each work-item averages and brightens a long run of 16 bytes at a time.
kernel void average(global const uchar16 *a, global const uchar16 *b, global uchar16 *out, int count)
{
    int first = get_global_id(0) * count;
    for (int i = first; i < first + count; i++)
        out[i] = add_sat(hadd(a[i], b[i]), (uchar16)10);
}
