// Along a diagonal of a local table, idle lanes lie outside it. Only the active ends are checked.
// emit: tuned
// has: llvm.ctlz
kernel void k(global int *v, int diagonal) {
    local int table[64][65];
    int x = get_local_id(0), y = diagonal - x;
    table[x][0] = v[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (y >= 1 && y < 64) table[y][x + 1] = table[y - 1][x] + 1;
}
