// One tuned version takes the lock without looking first, for data in which many updates win.
// emit: tuned
// version 3
// has: ^define void @kernel(?:(?!load atomic i32)[^}])*atomicrmw min
kernel void k(global const int2 *points, global int *depths) {
    int2 point = points[get_global_id(0)];
    atomic_min(depths + point.x, point.y);
}
