// Built with -DTYPO it does not compile. Launched over all of `values`, it writes past an end.
kernel void shift(global const float *values, global float *result)
{
    size_t i = get_global_id(0);
#ifdef TYPO
    result[i + 1] = valeus[i];
#else
    result[i + 1] = values[i];
#endif
}
