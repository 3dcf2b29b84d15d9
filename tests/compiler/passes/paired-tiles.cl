// A tile of 16 by 16 says that the group's rows can fill two vectors.
// emit: llvm
// count 2: fadd <8 x float>
kernel void k(global float *v) {
    local float tile[16][16];
    int x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = v[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    v[get_global_id(0)] += tile[15 - y][x];
}
