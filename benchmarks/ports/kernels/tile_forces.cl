// Each particle adds up its forces in global memory, from a tile of others in local memory.
#define TILE 64
typedef struct { float x, y, z, charge; } Particle;

kernel void attract(global const Particle *particles, global Particle *forces, int tiles)
{
    local Particle near[TILE];
    int i = get_global_id(0);
    Particle own = particles[i];
    for (int t = 0; t < tiles; t++) {
        near[get_local_id(0)] = particles[t * TILE + get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < TILE; j++) {
            float dx = near[j].x - own.x, dy = near[j].y - own.y, dz = near[j].z - own.z;
            float pull = near[j].charge * exp(-(dx * dx + dy * dy + dz * dz));
            forces[i].x += pull * dx;
            forces[i].y += pull * dy;
            forces[i].z += pull * dz;
            forces[i].charge += pull;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
