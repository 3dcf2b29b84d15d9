// Vector loads and stores, with the forms that hold halves in memory, and shuffles.

//@ N=vector T=number SPACE=readable
$T$N vload$N(size_t offset, const $SPACE $T *p) { return __load_vector($N, p + offset * $N); }

//@ N=vector T=number SPACE=writable
void vstore$N($T$N value, size_t offset, $SPACE $T *p) { __store_vector(value, p + offset * $N); }

//@ lanewise
float __jocl_from_half(ushort bits) { return (float)as_half(bits); }

//@ MODE=,_rte T=real lanewise
ushort __jocl_to_half$MODE($T x) { return as_ushort((half)x); }

//@ MODE:AWAY=_rtz:0,_rtp:x>0,_rtn:x<0 T=real lanewise
ushort __jocl_to_half$MODE($T x) {
    ushort nearest = __jocl_to_half(x);
    $T rounded = __op_fabs(__jocl_from_half(nearest)), magnitude = __op_fabs(x);
    return (ushort)(nearest + ($AWAY ? rounded < magnitude : -(rounded > magnitude)));
}

//@ ALIGNED=,a SPACE=readable
float vload$ALIGNED_half(size_t offset, const $SPACE half *p) {
    return __jocl_from_half(((const $SPACE ushort *)p)[offset]);
}

//@ ALIGNED:TRIPLE=:3,a:4 N=vector SPACE=readable
float$N vload$ALIGNED_half$N(size_t offset, const $SPACE half *p) {
    const $SPACE ushort *start = (const $SPACE ushort *)p + offset * ($N == 3 ? $TRIPLE : $N);
    return __jocl_from_half(__load_vector($N, start));
}

//@ ALIGNED=,a MODE=,_rte,_rtz,_rtp,_rtn T=real SPACE=writable
void vstore$ALIGNED_half$MODE($T value, size_t offset, $SPACE half *p) {
    (($SPACE ushort *)p)[offset] = __jocl_to_half$MODE(value);
}

//@ ALIGNED:TRIPLE=:3,a:4 N=vector MODE=,_rte,_rtz,_rtp,_rtn T=real SPACE=writable
void vstore$ALIGNED_half$N$MODE($T$N value, size_t offset, $SPACE half *p) {
    $SPACE ushort *start = ($SPACE ushort *)p + offset * ($N == 3 ? $TRIPLE : $N);
    __store_vector(__jocl_to_half$MODE(value), start);
}

//@ T=number
// A tree of selections, which folds away for a constant index. `?:` would widen narrow types.
$T __jocl_lane($T2 x, $U index) {
    if (index & 1) return x.s1;
    return x.s0;
}

//@ T=number N:HALF=4:2,8:4,16:8
$T __jocl_lane($T$N x, $U index) {
    $T low = __jocl_lane(x.lo, index), high = __jocl_lane(x.hi, index);
    if (index & $HALF) return high;
    return low;
}

//@ T=number M=2,4,8,16 N=2,4,8,16
$T$N shuffle($T$M x, $U$N mask) {
    $T$N result;
    result$L = __jocl_lane(x, mask$L);
    return result;
}

//@ T=number M=2,4,8,16 N=2,4,8,16
$T$N shuffle2($T$M x, $T$M y, $U$N mask) {
    $T$N first = shuffle(x, mask), second = shuffle(y, mask);
    if (mask$L & $M) first$L = second$L;
    return first;
}
