// An exchange that publishes earlier writes takes place even if it changes nothing.
// emit: llvm
// lacks: load atomic i32
kernel void k(global int *data, global int *is_ready) {
    data[get_global_id(0)] = 1;
    data[0] = __atomic_exchange_n(is_ready, 1, __ATOMIC_ACQ_REL);
}
