// The midpoint rule on [0, 1] for the expression in `x` that the macro INTEGRAND holds.
kernel void integrate(global float *parts, int steps)
{
    size_t part = get_global_id(0);
    float width = 1.0f / (get_global_size(0) * steps);
    float sum = 0;
    for (int step = 0; step < steps; step++) {
        float x = (part * steps + step + 0.5f) * width;
        sum += INTEGRAND;
    }
    parts[part] = sum * width;
}
