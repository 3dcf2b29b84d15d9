// A matrix product in tiles of 64 by 64, of which each work-item keeps 4 by 4 results.
kernel void multiply(global const float *a, global const float *b, global float *c, int n)
{
    local float left[16][64], right[16][64];
    int x = get_local_id(0), y = get_local_id(1);
    int column = 64 * get_group_id(0), row = 64 * get_group_id(1);
    float sums[4][4] = {0};
    for (int start = 0; start < n; start += 16) {
        for (int part = 0; part < 64; part += 16) {
            left[x][y + part] = a[(row + y + part) * n + start + x];
            right[y][x + part] = b[(start + y) * n + column + x + part];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++)
                    sums[i][j] += left[k][4 * y + i] * right[k][4 * x + j];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            c[(row + 4 * y + i) * n + column + 4 * x + j] = sums[i][j];
}
