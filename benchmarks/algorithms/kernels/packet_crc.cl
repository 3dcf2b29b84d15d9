__kernel void crc32_packets(__global const uchar *data, __global const uint *starts, __global uint *crcs, uint n)
{
    __local uint table[256];
    for (uint i = get_local_id(0); i < 256; i += get_local_size(0)) {
        uint c = i;
        for (int k = 0; k < 8; k++) c = (c & 1) ? 0xEDB88320u ^ (c >> 1) : c >> 1;
        table[i] = c;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint id = get_global_id(0);
    if (id >= n) return;
    uint crc = ~0u;
    for (__global const uchar *p = data + starts[id], *end = data + starts[id + 1]; p != end; ++p)
        crc = table[(crc ^ *p) & 0xff] ^ (crc >> 8);
    crcs[id] = ~crc;
}
