// A `local` argument of a steady size needs no bounds checks.
// emit: tuned
// argument 0: 1024
// lacks: call fastcc void @store
kernel void k(local int *tile) {
    tile[get_local_id(0)] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
}
