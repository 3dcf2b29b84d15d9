// Moves each vertex of a mesh by a blend of four bones' matrices.
kernel void skin(global const float16 *bones, global const float4 *rest, global const uchar4 *joints,
                 global const float4 *weights, global float4 *posed)
{
    int i = get_global_id(0);
    uchar4 j = joints[i];
    float4 w = weights[i], p = rest[i];
    float16 m = bones[j.x] * w.x + bones[j.y] * w.y + bones[j.z] * w.z + bones[j.w] * w.w;
    posed[i] = m.s0123 * p.x + m.s4567 * p.y + m.s89ab * p.z + m.scdef;
}
