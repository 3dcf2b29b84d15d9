// Each work-item copies the readings of one sensor that exceed a limit.
kernel void keep(global const int *starts, global const float *readings, global float *kept,
                 global int *counts, float limit)
{
    int sensor = get_global_id(0), first = starts[sensor], count = 0;
    for (int at = first; at < starts[sensor + 1]; at++)
        if (readings[at] > limit)
            kept[first + count++] = readings[at];
    counts[sensor] = count;
}
