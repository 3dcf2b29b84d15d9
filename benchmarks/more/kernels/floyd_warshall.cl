// One pivot of all-pairs shortest paths. Dimension 0 is the row, as in many textbooks.
__kernel void pivot(__global int *d, int n, int k)
{
    int i = get_global_id(0), j = get_global_id(1);
    int through = d[i * n + k] + d[k * n + j];
    if (through < d[i * n + j])
        d[i * n + j] = through;
}
