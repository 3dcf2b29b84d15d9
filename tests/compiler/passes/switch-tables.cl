// A switch that only chooses constants is one read, without a comparison for each case.
// emit: ir=move-invariants
// has: load .*constant 1 x float
// lacks: = eq
kernel void k(global const int *codes, global float *out) {
    float weight;
    switch (codes[get_global_id(0)]) {
    case 1: weight = 0.5f; break;
    case 2: weight = 2; break;
    case 3: weight = 7; break;
    case 4: weight = 1; break;
    case 6: weight = 9; break;
    case 7: weight = 3; break;
    case 8: weight = 4; break;
    case 9: weight = 8; break;
    case 10: weight = 6; break;
    default: weight = 0;
    }
    out[get_global_id(0)] = weight;
}
