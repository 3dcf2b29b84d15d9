// The number of bits in which two hashes differ, counted one by one.
kernel void compare(global const uint *hashes, uint wanted, global uchar *distances)
{
    uint different = hashes[get_global_id(0)] ^ wanted, count = 0;
    for (; different; different &= different - 1)
        count++;
    distances[get_global_id(0)] = count;
}
