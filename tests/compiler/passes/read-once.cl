// The row's number is read once, though a write might have changed it if the buffers overlapped.
// emit: ir=keep-cells
// has: ^    %\d+ = load .* x i32
kernel void k(global const float *table, global const int *row, global float *out) {
    int i = get_global_id(0);
    for (int j = 0; j < 1000; j++) out[i * 1000 + j] = table[row[i] * 1000 + j];
}
