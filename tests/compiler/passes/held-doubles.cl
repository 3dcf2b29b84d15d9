// Sixteen doubles at once would not fit the registers with all lanes.
// emit: tuned
// has: ^; gang 4 x 1 x 1
kernel void k(global double *v, int n) {
    double u[16];
    for (int r = 0; r < 16; r++) u[r] = v[get_global_id(0) + r * n];
    for (int r = 0; r < 16; r++) v[get_global_id(0) + r * n] = u[r] + u[15 - r];
}
