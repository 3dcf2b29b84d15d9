// Grades colours through a three-dimensional table, with trilinear interpolation.
kernel void grade(global const float4 *in, global float4 *out, global const float4 *cube, int n)
{
    int i = get_global_id(0);
    float4 p = in[i] * (n - 1);
    int4 cell = min(convert_int4(p), n - 2);
    float4 d = p - convert_float4(cell);
    global const float4 *near = cube + (cell.z * n + cell.y) * n + cell.x, *far = near + n * n;
    out[i] = mix(mix(mix(near[0], near[1], d.x), mix(near[n], near[n + 1], d.x), d.y),
                 mix(mix(far[0], far[1], d.x), mix(far[n], far[n + 1], d.x), d.y), d.z);
}
