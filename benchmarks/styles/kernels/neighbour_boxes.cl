// Forces between the particles of neighbouring boxes. The inner loop reads its own particle anew.
#define PER 100
typedef struct { float v, x, y, z; } Four;
typedef struct { int count, neighbour[27]; } Box;
__kernel void interact(float a2, __global const Box *boxes, __global const Four *r, __global const float *q, __global Four *f)
{
    __local Four home[PER], other[PER];
    __local float charge[PER];
    int b = get_group_id(0), t = get_local_id(0), n = get_local_size(0);
    for (int i = t; i < PER; i += n) home[i] = r[b * PER + i];
    for (int k = 0; k < boxes[b].count; k++) {
        int first = boxes[b].neighbour[k] * PER;
        for (int i = t; i < PER; i += n) { other[i] = r[first + i]; charge[i] = q[first + i]; }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = t; i < PER; i += n) {
            Four s = f[b * PER + i];
            for (int j = 0; j < PER; j++) {
                float r2 = home[i].v + other[j].v - (home[i].x * other[j].x + home[i].y * other[j].y + home[i].z * other[j].z);
                float e = charge[j] * exp(-a2 * r2);
                s.v += e;
                s.x += 2 * e * (home[i].x - other[j].x); s.y += 2 * e * (home[i].y - other[j].y); s.z += 2 * e * (home[i].z - other[j].z);
            }
            f[b * PER + i] = s;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
