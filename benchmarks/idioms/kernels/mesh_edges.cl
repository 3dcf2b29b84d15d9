// Works out several measures of each edge, and names its ends again for each.
kernel void measure(global const int *from, global const int *to, global const float *height,
                    global float *rise, global float *middle, global float *energy)
{
    int i = get_global_id(0);
    rise[i] = height[to[i]] - height[from[i]];
    middle[i] = 0.5f * (height[to[i]] + height[from[i]]);
    energy[i] = rise[i] * rise[i] + middle[i] * height[from[i]];
}
