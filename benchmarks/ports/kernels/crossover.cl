// Each gene of a child is the mean of two neighbouring genes of the parent that its coin picks.
kernel void breed(global const float *mother, global const float *father, global const uchar *coin,
                  global float *child)
{
    int i = get_global_id(0);
    global const float *parent = coin[i] ? mother : father;
    child[i] = 0.5f * (parent[i] + parent[i + 1]);
}
