// Each work-item runs a program of its own on eight registers, as in genetic programming.
kernel void execute(global const ushort *code, global uint *result, int length)
{
    int id = get_global_id(0);
    uint reg[8];
    for (int i = 0; i < 8; i++) reg[i] = id + i;
    for (int pc = 0; pc < length; pc++) {
        uint word = code[id * length + pc], to = word >> 3 & 7;
        uint a = reg[word >> 6 & 7], b = reg[word >> 9 & 7];
        switch (word & 7) {
        case 0: reg[to] = a + b; break;
        case 1: reg[to] = a - b; break;
        case 2: reg[to] = a * b; break;
        case 3: reg[to] = b ? a / b : a; break;
        case 4: reg[to] = a ^ b; break;
        case 5: reg[to] = max(a, b); break;
        case 6: break;
        default: reg[to] = word >> 6;
        }
    }
    result[id] = reg[0];
}
