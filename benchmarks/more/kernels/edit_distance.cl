// The edit distance from one query to each of many words, by rows of the usual table.
#define LENGTH 32

__kernel void edit_distance(__global const uchar *words, __constant uchar *query, __global int *out)
{
    __global const uchar *word = words + get_global_id(0) * LENGTH;
    int row[LENGTH + 1];
    for (int j = 0; j <= LENGTH; j++)
        row[j] = j;
    for (int i = 0; i < LENGTH; i++) {
        int diagonal = row[0];
        uchar letter = word[i];
        row[0] = i + 1;
        for (int j = 0; j < LENGTH; j++) {
            int best = min(diagonal + (letter != query[j]), min(row[j], row[j + 1]) + 1);
            diagonal = row[j + 1];
            row[j + 1] = best;
        }
    }
    out[get_global_id(0)] = row[LENGTH];
}
