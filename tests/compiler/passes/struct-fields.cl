// A sum in one field of a struct stays in a register while the loop reads other structs' fields.
// emit: ir=keep-cells
// lacks: ^ {6}.*store %
// count 1: ^ {6}.*= load
typedef struct { float place, mass, force; } Body;
kernel void k(global Body *bodies, int count) {
    int i = get_global_id(0);
    for (int j = 0; j < count; j++)
        bodies[i].force += bodies[j].place - bodies[i].place;
}
