// A key schedule in the manner of bcrypt: each work-item keeps rewriting a table of its own.
kernel __attribute__((reqd_work_group_size(8, 1, 1)))
void expand(global const uint *seeds, global uint *out)
{
    local uint boxes[8][1024];
    local uint *box = boxes[get_local_id(0)];
    uint state = seeds[get_global_id(0)];
    for (int i = 0; i < 1024; i++) box[i] = (state + i) * 2654435761u;
    for (int i = 0; i < 1024; i++) {
        for (int round = 0; round < 8; round++)
            state ^= ((box[state >> 24] + box[256 + (state >> 16 & 255)])
                      ^ box[512 + (state >> 8 & 255)]) + box[768 + (state & 255)];
        box[i] = state;
    }
    out[get_global_id(0)] = state;
}
