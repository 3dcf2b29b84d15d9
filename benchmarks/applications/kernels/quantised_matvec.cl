// A layer of a language model: a group takes one row of weights, which have four bits each.
#define ITEMS 32

kernel void multiply(global const uchar16 *weights, global const float16 *x, global float *y, int blocks)
{
    local float sums[ITEMS];
    int row = get_group_id(0), own = get_local_id(0);
    float sum = 0;
    for (int block = own; block < blocks; block += ITEMS) {
        uchar16 pairs = weights[row * blocks + block];
        float16 terms = (convert_float16(pairs & (uchar)15) - 8) * x[2 * block]
                      + (convert_float16(pairs >> (uchar)4) - 8) * x[2 * block + 1];
        float8 fewer = terms.lo + terms.hi;
        sum += dot(fewer.lo + fewer.hi, (float4)1);
    }
    sums[own] = sum;
    for (int step = ITEMS / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own < step)
            sums[own] += sums[own + step];
    }
    if (own == 0)
        y[row] = sums[0];
}
