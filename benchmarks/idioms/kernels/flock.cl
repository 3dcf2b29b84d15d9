// Each bird adds up the velocities of those near it, in its own record.
typedef struct { float x, y, vx, vy, sum_x, sum_y, neighbours; } Bird;

kernel void align(global Bird *birds, int count, float reach)
{
    int i = get_global_id(0);
    for (int j = 0; j < count; j++) {
        float dx = birds[j].x - birds[i].x, dy = birds[j].y - birds[i].y;
        if (fabs(dx) < reach && fabs(dy) < reach) {
            birds[i].sum_x += birds[j].vx;
            birds[i].sum_y += birds[j].vy;
            birds[i].neighbours += 1;
        }
    }
}
