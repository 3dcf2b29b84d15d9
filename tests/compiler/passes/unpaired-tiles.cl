// A tile of 8 by 8 says that the group's rows fill only one vector.
// emit: llvm
// count 1: fadd <8 x float>
kernel void k(global float *v) {
    local float tile[8][8];
    int x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = v[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    v[get_global_id(0)] += tile[7 - y][x];
}
