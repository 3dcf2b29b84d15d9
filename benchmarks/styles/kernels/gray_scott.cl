// One step of Gray-Scott reaction and diffusion on a periodic grid, in local tiles.
#define TILE 16
typedef struct { float du, dv, feed, kill; } Rates;

__kernel void react(__global const float2 *in, __global float2 *out, Rates k, int w, int h)
{
    __local float2 t[TILE + 2][TILE + 2];
    int ox = get_group_id(0) * TILE - 1, oy = get_group_id(1) * TILE - 1;
    for (int i = get_local_id(1) * TILE + get_local_id(0); i < (TILE + 2) * (TILE + 2);
         i += TILE * TILE) {
        int r = i / (TILE + 2), c = i % (TILE + 2);
        t[r][c] = in[((oy + r + h) % h) * w + (ox + c + w) % w];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    int x = get_local_id(0) + 1, y = get_local_id(1) + 1;
    float2 c = t[y][x];
    float2 lap = 0.2f * (t[y - 1][x] + t[y + 1][x] + t[y][x - 1] + t[y][x + 1])
               + 0.05f * (t[y - 1][x - 1] + t[y - 1][x + 1] + t[y + 1][x - 1] + t[y + 1][x + 1])
               - c;
    float uvv = c.x * c.y * c.y;
    out[(oy + y) * w + ox + x] = c + (float2)(k.du * lap.x - uvv + k.feed * (1.0f - c.x),
                                              k.dv * lap.y + uvv - (k.feed + k.kill) * c.y);
}
