// Adds up values by their sorted labels, as in pooling over the nodes of a batch of graphs.
void add(volatile global float *sum, float value)
{
    union { uint bits; float real; } old, next;
    do {
        old.real = *sum;
        next.real = old.real + value;
    } while (atomic_cmpxchg((volatile global uint *)sum, old.bits, next.bits) != old.bits);
}

kernel void pool(global const float *values, global const int *labels, global float *sums)
{
    int i = get_global_id(0);
    add(sums + labels[i], values[i]);
}
