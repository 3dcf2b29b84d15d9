// Only the code that replays gangs divides a whole vector.
// emit: tuned
// argument 1: 1000
// count 1: srem <8 x i32>
kernel void k(global float *v, int width) {
    int i = get_global_id(0);
    v[i] = i % width == 0 ? 0 : v[i];
}
