// A long built-in function that is called three times is compiled once.
// emit: ir=inline
// has: call .*\[pow
kernel void k(global float *v) {
    int i = get_global_id(0);
    v[i] = pow(v[i], v[0]) + pow(v[i], v[1]) + pow(v[i], v[2]);
}
