// One generation of Life on a torus, launched in one dimension.
__kernel void life(__global const int *in, __global int *out, int width, int height)
{
    int x = get_global_id(0) % width, y = get_global_id(0) / width, around = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            if (dx != 0 || dy != 0)
                around += in[(y + dy + height) % height * width + (x + dx + width) % width];
    out[y * width + x] = around == 3 || (around == 2 && in[y * width + x]);
}
