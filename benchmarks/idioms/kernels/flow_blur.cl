// Averages a field of velocities over squares of five by five.
kernel void blur(global const float2 *flow, global float2 *out, int pitch)
{
    int x = get_global_id(0), y = get_global_id(1);
    float2 sum = 0;
    for (int v = 0; v < 5; v++)
        for (int u = 0; u < 5; u++)
            sum += flow[(y + v) * pitch + x + u];
    out[y * get_global_size(0) + x] = sum / 25;
}
