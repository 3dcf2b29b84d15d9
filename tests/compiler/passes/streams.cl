// The first string is gathered as words. The second is not, as its loop might overwrite it.
// emit: ir=streams
// count 1: load .*i32 align 1
kernel void k(global const uchar *a, global const uchar *b, global int *out, int n) {
    int id = get_global_id(0), first = out[id], sum = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < n; i++) sum = sum * 31 + a[first + i];
    for (int i = 0; i < n; i++) out[id * n + i] = sum += b[first + i];
}
