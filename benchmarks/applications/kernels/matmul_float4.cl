// Each work-item makes four rows of four columns of a product, from loads of float4.
#define TIMES_B(a) (a.x * b0 + a.y * b1 + a.z * b2 + a.w * b3)

kernel void multiply(global const float4 *a, global const float4 *b, global float4 *c, int n)
{
    int x = get_global_id(0), y = 4 * get_global_id(1), row = n / 4;
    float4 c0 = 0, c1 = 0, c2 = 0, c3 = 0;
    for (int k = 0; k < row; k++) {
        global const float4 *left = a + y * row + k, *right = b + 4 * k * row + x;
        float4 a0 = left[0], a1 = left[row], a2 = left[2 * row], a3 = left[3 * row];
        float4 b0 = right[0], b1 = right[row], b2 = right[2 * row], b3 = right[3 * row];
        c0 += TIMES_B(a0);
        c1 += TIMES_B(a1);
        c2 += TIMES_B(a2);
        c3 += TIMES_B(a3);
    }
    c[y * row + x] = c0;
    c[(y + 1) * row + x] = c1;
    c[(y + 2) * row + x] = c2;
    c[(y + 3) * row + x] = c3;
}
