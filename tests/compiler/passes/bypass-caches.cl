// Of two large buffers, the one that is only written need not come into the cache.
// emit: tuned
// large 0
// large 1
// count 4: store volatile <8 x i32> .* !nontemporal
// lacks: store volatile <8 x float>
kernel void k(global float *levels, global int *rounded) {
    size_t i = get_global_id(0);
    rounded[i] = levels[i] *= 2;
}
