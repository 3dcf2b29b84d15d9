// The pairs of a butterfly of span 4 fill two vectors, so nothing is gathered or permuted by index.
// emit: tuned
// lacks: gather|permd|icmp ne <8 x i32>
kernel void k(global int *v) {
    local int line[512];
    int id = get_local_id(0), low = 2 * id - (id & 3);
    line[id] = id, line[id + 256] = 3 * id;
    barrier(CLK_LOCAL_MEM_FENCE);
    int a = line[low], b = line[low + 4];
    line[low] = a + b, line[low + 4] = a - b;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id == 0) *v = line[get_group_id(0) & 511];
}
