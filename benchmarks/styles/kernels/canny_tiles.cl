// Canny edges before hysteresis: Sobel gradients, thinning and two thresholds, in local tiles.
#define T 16

__kernel __attribute__((reqd_work_group_size(T, T, 1)))
void canny(__global const uchar *src, __global uchar *map, int w, int h, int low, int high)
{
    __local uchar tile[T + 4][T + 4];
    __local short2 grad[T + 2][T + 2];
    __local int mag[T + 2][T + 2];
    int lx = get_local_id(0), ly = get_local_id(1),
        ox = get_group_id(0) * T, oy = get_group_id(1) * T;
    for (int j = ly; j < T + 4; j += T)
        for (int i = lx; i < T + 4; i += T)
            tile[j][i] = src[clamp(oy + j - 2, 0, h - 1) * w + clamp(ox + i - 2, 0, w - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int n = ly * T + lx; n < (T + 2) * (T + 2); n += T * T) {
        int j = n / (T + 2), i = n % (T + 2);
        short gx = tile[j][i + 2] - tile[j][i] + 2 * (tile[j + 1][i + 2] - tile[j + 1][i])
                 + tile[j + 2][i + 2] - tile[j + 2][i];
        short gy = tile[j + 2][i] - tile[j][i] + 2 * (tile[j + 2][i + 1] - tile[j][i + 1])
                 + tile[j + 2][i + 2] - tile[j][i + 2];
        grad[j][i] = (short2)(gx, gy);
        mag[j][i] = abs(gx) + abs(gy);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (ox + lx >= w || oy + ly >= h) return;
    int m = mag[ly + 1][lx + 1];
    uchar kind = 0;
    if (m > low) {
        short2 g = grad[ly + 1][lx + 1];
        int ax = abs(g.x), ay = abs(g.y), dx, dy;
        if (ay * 128 < ax * 53) dx = 1, dy = 0;
        else if (ay * 128 > ax * 309) dx = 0, dy = 1;
        else dx = (g.x ^ g.y) < 0 ? -1 : 1, dy = 1;
        if (m > mag[ly + 1 - dy][lx + 1 - dx] && m >= mag[ly + 1 + dy][lx + 1 + dx])
            kind = m > high ? 2 : 1;
    }
    map[(oy + ly) * w + ox + lx] = kind;
}
