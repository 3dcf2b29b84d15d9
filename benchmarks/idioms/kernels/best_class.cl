// Labels each pixel with the class whose plane has the highest score.
kernel void label(global const float *scores, global int *labels, int classes, int pixels)
{
    int i = get_global_id(0), best = 0;
    for (int c = 1; c < classes; c++)
        if (scores[c * pixels + i] > scores[best * pixels + i])
            best = c;
    labels[i] = best;
}
