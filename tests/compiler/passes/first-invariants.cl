// First code too computes before a loop what is the same in every pass.
// emit: ir=split
// has: (?s)fmul.*loop
// lacks: (?s)loop.*fmul
kernel void k(global float *v, float a, int n) {
    for (int j = 0; j < n; j++) v[j] = a * a;
}
