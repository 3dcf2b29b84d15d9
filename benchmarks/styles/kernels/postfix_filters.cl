#define DEPTH 8
// One postfix expression for each row; the host has checked the stack depth.
__kernel void evaluate(__global const ushort *code, __global const uint *which, __global const uint *cols,
                       __global uint *answer, uint rows, uint width)
{
    uint row = get_global_id(0);
    if (row >= rows) return;
    uint stack[DEPTH];
    int sp = 0;
    __global const ushort *pc = code + which[row] * width;
    for (;;) {
        uint word = *pc++, arg = word >> 4;
        switch (word & 15) {
            case 0: stack[sp++] = arg; break;
            case 1: stack[sp++] = cols[(arg & 3) * rows + row]; break;
            case 2: sp--; stack[sp - 1] += stack[sp]; break;
            case 3: sp--; stack[sp - 1] *= stack[sp]; break;
            case 4: sp--; stack[sp - 1] ^= stack[sp]; break;
            case 5: sp--; stack[sp - 1] = max(stack[sp - 1], stack[sp]); break;
            case 6: stack[sp - 1] >>= arg & 7; break;
            case 7: stack[sp - 1] = ~stack[sp - 1]; break;
            default: answer[row] = stack[sp - 1]; return;
        }
    }
}
