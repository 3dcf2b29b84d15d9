// A loop that is sure to run reads `t[id]` before it starts, though it writes to another memory.
// The second may not run at all, and the third may change what it reads.
// emit: ir=move-invariants
// has: (?s)\A((?!loop).)*load[^\n]*local((?!load[^\n]*local).)*loop((?!load[^\n]*local).)*loop.*load[^\n]*local.*loop.*load[^\n]*global
kernel void k(global float *v, local float *t, int n) {
    int id = get_local_id(0);
    for (int j = 0; j < 1000; j++) v[j] = t[id];
    for (int j = 0; j < n; j++) v[j] = t[id + 1];
    for (int j = 0; j < 1000; j++) v[j] = v[id] + 1;
}
