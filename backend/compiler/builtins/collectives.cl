// OpenCL C 2.0's work-item and work-group functions, and ctz.
//
// A collective has three steps, with barriers between. Each run of items along dimension 0 combines
// its values as a sub-group would, and leaves the result in the first half of the exchange. One item
// then combines those into the second half, and every item reads its answer there. As the halves
// take turns, one collective can follow another with no further barrier.
//= WIDE T:WORD=int:int,uint:uint,long:long,ulong:ulong,half:float,float:float,double:double

//@ T=integer lanewise
$T ctz($T x) { return __op_ctpop(($T)(~x & (($U)x - 1))); }

//@
size_t get_enqueued_local_size(uint dimension) { return __work_item_enqueued_local_size(dimension); }

//@
size_t get_local_linear_id(void) { return __jocl_rank_in_group(); }

//@
size_t get_global_linear_id(void) {
    size_t x = __work_item_global_id(0u) - __work_item_global_offset(0u);
    size_t y = __work_item_global_id(1u) - __work_item_global_offset(1u);
    size_t z = __work_item_global_id(2u) - __work_item_global_offset(2u);
    return (z * __work_item_global_size(1u) + y) * __work_item_global_size(0u) + x;
}

//@
void work_group_barrier(uint flags) { barrier(flags); }

//@
void work_group_barrier(uint flags, uint scope) {
    if ((scope == memory_scope_device) | (scope == memory_scope_all_devices))
        __release();
    barrier(flags);
}

//@
// Each half has a place for every item of the largest group.
ulong __jocl_exchange(int second) {
    local ulong exchange[2][1024];
    return (ulong)exchange[second];
}

//@
uint __jocl_run_length(void) { return (uint)__work_item_sub_group_limit(0u); }

//@
uint __jocl_runs_in_row(void) {
    return __jocl_sub_groups_in((uint)__work_item_local_size(0u), __jocl_run_length());
}

//@
uint __jocl_runs_in_group(void) {
    return __jocl_runs_in_row() * (uint)(__work_item_local_size(1u) * __work_item_local_size(2u));
}

//@
uint __jocl_run_start(void) {
    return __group_shuffle((uint)__work_item_local_id(0u), 0u, __jocl_run_length());
}

//@
uint __jocl_run_number(void) {
    size_t row = __work_item_local_id(2u) * __work_item_local_size(1u) + __work_item_local_id(1u);
    return (uint)row * __jocl_runs_in_row() + __jocl_run_start() / __jocl_run_length();
}

//@ OP=add,min,max T=int,uint,long,ulong,real
// The first step, and the barrier after it. 256 is `_NEEDS_ALL` of passes/barriers.py.
void __jocl_offer_$OP($T x) {
    $T total = __jocl_reduce_$OP(x, __jocl_run_length());
    if ((uint)__work_item_local_id(0u) == __jocl_run_start())
        ((local $T *)__jocl_exchange(0))[__jocl_run_number()] = total;
    barrier(CLK_LOCAL_MEM_FENCE | 256);
}

//@ T=int,uint,long,ulong,real
$T __jocl_join_add($T a, $T b) { return a + b; }

//@ OP=min,max T=int,uint,long,ulong
$T __jocl_join_$OP($T a, $T b) { return $OP(a, b); }

//@ OP=min,max T=real
$T __jocl_join_$OP($T a, $T b) { return f$OP(a, b); }

//@ OP=add,min,max @WIDE
$T work_group_reduce_$OP($T x) {
    local $WORD *offers = (local $WORD *)__jocl_exchange(0);
    local $WORD *answer = (local $WORD *)__jocl_exchange(1);
    __jocl_offer_$OP(($WORD)x);
    if (__work_item_local_id(0u) == 0) {
        if ((__work_item_local_id(1u) | __work_item_local_id(2u)) == 0) {
            $WORD total = offers[0];
            for (uint run = 1; run < __jocl_runs_in_group(); run++)
                total = __jocl_join_$OP(total, offers[run]);
            *answer = total;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return ($T)*answer;
}

//@ KIND=inclusive,exclusive OP=add,min,max @WIDE
$T work_group_scan_$KIND_$OP($T x) {
    local $WORD *offers = (local $WORD *)__jocl_exchange(0);
    local $WORD *before = (local $WORD *)__jocl_exchange(1);
    $WORD within = __jocl_scan_$KIND_$OP(($WORD)x, __jocl_run_length());
    __jocl_offer_$OP(($WORD)x);
    if (__work_item_local_id(0u) == 0) {
        if ((__work_item_local_id(1u) | __work_item_local_id(2u)) == 0) {
            $WORD total = offers[0];
            for (uint run = 1; run < __jocl_runs_in_group(); run++) {
                before[run] = total;
                total = __jocl_join_$OP(total, offers[run]);
            }
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint run = __jocl_run_number();
    return ($T)(run ? __jocl_join_$OP(before[run], within) : within);
}

//@ NAME:OP=any:max,all:min
int work_group_$NAME(int holds) { return work_group_reduce_$OP((int)(holds != 0)); }

//@ T=number
$T work_group_broadcast($T x, size_t i, size_t j, size_t k) {
    local $T *answer = (local $T *)__jocl_exchange(1);
    barrier(CLK_LOCAL_MEM_FENCE);
    if ((__work_item_local_id(0u) == i) & (__work_item_local_id(1u) == j)
        & (__work_item_local_id(2u) == k))
        *answer = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    return *answer;
}

//@ T=number
$T work_group_broadcast($T x, size_t i, size_t j) { return work_group_broadcast(x, i, j, 0); }

//@ T=number
$T work_group_broadcast($T x, size_t i) { return work_group_broadcast(x, i, 0, 0); }
