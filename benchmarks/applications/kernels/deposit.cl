// Shares each particle's charge among the four grid points around it.
void add(volatile global float *sum, float value)
{
    union { uint bits; float real; } old, next;
    do {
        old.real = *sum;
        next.real = old.real + value;
    } while (atomic_cmpxchg((volatile global uint *)sum, old.bits, next.bits) != old.bits);
}

kernel void deposit(global const float2 *places, global float *grid, int side)
{
    float2 place = places[get_global_id(0)], d = place - floor(place);
    global float *near = grid + (int)place.y * side + (int)place.x;
    add(near, (1 - d.x) * (1 - d.y));
    add(near + 1, d.x * (1 - d.y));
    add(near + side, (1 - d.x) * d.y);
    add(near + side + 1, d.x * d.y);
}
