// A transformer's activation function.
kernel void activate(global const float *in, global float *out, int n)
{
    int i = get_global_id(0);
    if (i < n) {
        float x = in[i];
        out[i] = 0.5f * x * (1 + tanh(0.7978846f * (x + 0.044715f * x * x * x)));
    }
}
