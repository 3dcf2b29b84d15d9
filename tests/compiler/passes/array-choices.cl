// Two rows that are swapped by their pointers: every access names one of them.
// emit: ir=array-choices
// count 6: = load %[34],
// count 2: store %[34],.* at 10:
kernel void k(global float *v, int n) {
    float earlier[20] = {0}, later[20] = {0}, *from = earlier, *to = later;
    for (int row = 0; row < n; row++) {
        for (int j = 1; j < 20; j++) {
            float best = fmin(from[j], from[j - 1]) + v[row];
            to[j] = best;
        }
        float *spare = from;
        from = to, to = spare;
    }
    v[get_global_id(0)] = from[19];
}
