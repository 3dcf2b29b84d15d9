// A cursor that is passed by its address still leads into `text` after a loop.
// emit: ir=unpack-pointers
// lacks: pointer_region
// lacks: pack_pointer
int next(global const char **cursor) { return *(*cursor)++; }
kernel void k(global const char *text, global int *out) {
    global const char *cursor = text + get_global_id(0);
    int sum = 0;
    while (next(&cursor) != ',')
        if (sum++ & 1) sum += next(&cursor);
    out[get_global_id(0)] = sum + next(&cursor);
}
