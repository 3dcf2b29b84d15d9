// Moves particles that are stored as structs, and bounces them off the floor.
typedef struct {
    float x, y, z, vx, vy, vz;
} Particle;

__kernel void advance(__global const Particle *in, __global Particle *out, float dt)
{
    Particle p = in[get_global_id(0)];
    p.vy -= 8.0f * dt;
    p.x += p.vx * dt;
    p.y += p.vy * dt;
    p.z += p.vz * dt;
    if (p.y < 0.0f) {
        p.y = -p.y;
        p.vy = -p.vy;
    }
    out[get_global_id(0)] = p;
}
