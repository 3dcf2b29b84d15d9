// With the span known, each stage's lanes follow a fixed pattern.
// emit: ir=unroll
// lacks: loop
kernel void k(global float2 *v) {
    local float2 line[512];
    int id = get_local_id(0);
    line[id] = v[id], line[id + 256] = v[id + 256];
    for (int span = 256; span; span /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int k = id & (span - 1), low = 2 * id - k;
        float2 a = line[low], b = line[low + span], d = a - b;
        float c = cospi((float)k / span), s = sinpi((float)k / span);
        line[low] = a + b, line[low + span] = (float2)(d.x * c + d.y * s, d.y * c - d.x * s);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    v[id] = line[id], v[id + 256] = line[id + 256];
}
