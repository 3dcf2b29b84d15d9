// Spells out bytes in hexadecimal, eight at a time.
kernel void spell(global const uchar8 *bytes, global uchar16 *text)
{
    const uchar16 digits = (uchar16)('0', '1', '2', '3', '4', '5', '6', '7',
                                     '8', '9', 'a', 'b', 'c', 'd', 'e', 'f');
    const uchar16 in_turn = (uchar16)(0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15);
    int i = get_global_id(0);
    uchar8 v = bytes[i];
    text[i] = shuffle(digits, shuffle2(v >> (uchar)4, v & (uchar)15, in_turn));
}
