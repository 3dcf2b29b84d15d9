// SHA3-256 of 64-byte messages.
__constant int ROTC[24] = { 1, 3, 6, 10, 15, 21, 28, 36, 45, 55, 2, 14, 27, 41, 56, 8, 25, 43, 62, 18, 39, 61, 20, 44 };
__constant int PILN[24] = { 10, 7, 11, 17, 18, 3, 5, 16, 8, 21, 24, 4, 15, 23, 19, 13, 12, 2, 20, 14, 22, 9, 6, 1 };

void keccak_f(ulong st[25], __constant ulong *rc)
{
    ulong bc[5], t;
    for (int r = 0; r < 24; r++) {
        for (int i = 0; i < 5; i++) bc[i] = st[i] ^ st[i + 5] ^ st[i + 10] ^ st[i + 15] ^ st[i + 20];
        for (int i = 0; i < 5; i++) {
            t = bc[(i + 4) % 5] ^ rotate(bc[(i + 1) % 5], 1UL);
            for (int j = 0; j < 25; j += 5) st[j + i] ^= t;
        }
        t = st[1];
#pragma unroll
        for (int i = 0; i < 24; i++) {
            ulong next = st[PILN[i]];
            st[PILN[i]] = rotate(t, (ulong)ROTC[i]);
            t = next;
        }
        for (int j = 0; j < 25; j += 5) {
            for (int i = 0; i < 5; i++) bc[i] = st[j + i];
            for (int i = 0; i < 5; i++) st[j + i] ^= ~bc[(i + 1) % 5] & bc[(i + 2) % 5];
        }
        st[0] ^= rc[r];
    }
}

__kernel void sha3_256(__global const ulong *messages, __global ulong4 *digests, __constant ulong *rc)
{
    ulong st[25];
    for (int i = 0; i < 25; i++) st[i] = i < 8 ? messages[get_global_id(0) * 8 + i] : 0;
    st[8] = 0x06;
    st[16] = 0x8000000000000000UL;
    keccak_f(st, rc);
    digests[get_global_id(0)] = (ulong4)(st[0], st[1], st[2], st[3]);
}
