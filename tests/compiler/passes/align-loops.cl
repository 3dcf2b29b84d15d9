// The items begin at different places, but then all read the same element.
// emit: ir=align-loops
// has: least i32 .*smin
kernel void k(global const float4 *points, global float *out, int n) {
    int i = get_global_id(0);
    float sum = 0;
    for (int j = i + 1; j < n; j++) sum += dot(points[i], points[j]);
    out[i] = sum;
}
