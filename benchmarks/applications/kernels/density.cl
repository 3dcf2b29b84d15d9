// Counts the particles in each cell of a grid, as a simulation does before it sorts them.
kernel void deposit(global const float2 *positions, global int *cells, int side)
{
    int2 cell = convert_int2(positions[get_global_id(0)] * side);
    atomic_inc(cells + cell.y * side + cell.x);
}
