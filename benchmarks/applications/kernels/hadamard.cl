// One pass of a Walsh-Hadamard transform, in place.
kernel void transform(global int *v, int span)
{
    int t = get_global_id(0), low = 2 * span * (t / span) + t % span;
    int a = v[low], b = v[low + span];
    v[low] = a + b;
    v[low + span] = a - b;
}
