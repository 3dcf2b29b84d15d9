// Moves particles one step, field by field, and lets them bounce off the floor.
typedef struct { float x, y, vx, vy, life, bounces; } Particle;

kernel void advance(global Particle *particles, float dt)
{
    global Particle *p = particles + get_global_id(0);
    p->vy -= 8 * dt;
    p->x += p->vx * dt;
    p->y += p->vy * dt;
    if (p->y < 0) {
        p->y = 0;
        p->vy *= -0.75f;
        p->bounces += 1;
    }
    p->life -= dt;
}
