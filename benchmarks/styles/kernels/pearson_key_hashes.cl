/* Four-byte Pearson hashes of keys of different lengths. */
kernel void pearson(global const uchar *bytes, global const int *begin, constant uchar *T, global uint *hash, int n)
{
  int key = get_global_id(0);
  if (key >= n) return;
  uchar h[4] = {0, 1, 2, 3};
  for (global const uchar *p = bytes + begin[key], *end = bytes + begin[key + 1]; p != end; ++p)
    for (int j = 0; j < 4; ++j)
      h[j] = T[h[j] ^ *p];
  hash[key] = h[0] | h[1] << 8 | h[2] << 16 | (uint)h[3] << 24;
}
