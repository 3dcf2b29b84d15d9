// An index that is split into a row and a column, and put together again, needs no division.
// emit: ir=dead-code
// lacks: [su](div|rem)
kernel void k(global float *v, int width) {
    local float tile[18][18];
    int i = get_global_id(0), n = get_local_id(0);
    tile[n / 18][n % 18] = v[i / width * width + i % width];
    barrier(CLK_LOCAL_MEM_FENCE);
    v[i] = tile[0][1];
}
