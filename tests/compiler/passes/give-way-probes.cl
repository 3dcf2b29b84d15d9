// A slot that is never freed is not waited for, even if the value beside it is written.
// emit: ir=give-way
// count 0: yield
typedef struct { uint key, value; } Entry;
kernel void k(global Entry *table, global const uint *keys) {
    uint key = keys[get_global_id(0)], slot = key & 1023;
    while (atomic_cmpxchg(&table[slot].key, 0, key)) slot = (slot + 1) & 1023;
    table[slot].value = get_global_id(0);
}
