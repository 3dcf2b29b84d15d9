/* Escapes one string of a column per work-item into a fixed-size slot. */
__constant char hex[] = "0123456789abcdef";

__kernel void escape(__global const uchar *chars, __global const int *offsets, int count,
                     __global uchar *slots, int slot_size, __global int *lengths)
{
    int i = get_global_id(0);
    if (i >= count)
        return;
    __global const uchar *p = chars + offsets[i], *end = chars + offsets[i + 1];
    __global uchar *start = slots + (size_t)i * slot_size, *o = start;

    *o++ = '"';
    while (p != end) {
        uchar c = *p++;
        switch (c) {
        case '"':
        case '\\': *o++ = '\\'; *o++ = c; break;
        case '\n': *o++ = '\\'; *o++ = 'n'; break;
        case '\r': *o++ = '\\'; *o++ = 'r'; break;
        case '\t': *o++ = '\\'; *o++ = 't'; break;
        case '\b': *o++ = '\\'; *o++ = 'b'; break;
        case '\f': *o++ = '\\'; *o++ = 'f'; break;
        default:
            if (c < 0x20) {
                *o++ = '\\'; *o++ = 'u'; *o++ = '0'; *o++ = '0';
                *o++ = hex[c >> 4];
                *o++ = hex[c & 15];
            } else
                *o++ = c;
        }
    }
    *o++ = '"';
    lengths[i] = o - start;
}
