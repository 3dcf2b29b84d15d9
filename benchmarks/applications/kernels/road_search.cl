// One step outwards on a road map, where few crossings are on the frontier at any time.
kernel void spread(global const int *first, global const int *roads, global int *distance, int step)
{
    int crossing = get_global_id(0);
    if (distance[crossing] != step)
        return;
    for (int r = first[crossing]; r < first[crossing + 1]; r++)
        if (distance[roads[r]] < 0)
            distance[roads[r]] = step + 1;
}
