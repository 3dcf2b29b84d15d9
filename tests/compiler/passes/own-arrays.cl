// Each element of a short array is compared with the items' indices.
// emit: tuned
// has: icmp eq <8 x i32> %v\d+, splat \(i32 5\)
kernel void k(global int *v, int n) {
    int counts[6] = {0}, i = get_global_id(0), step = get_global_size(0);
    for (int j = 0; j < n; j++) counts[v[j * step + i]]++;
    for (int j = 0; j < 6; j++) v[j * step + i] = counts[j];
}
