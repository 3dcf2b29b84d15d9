// What clang offers as __builtin_NAME and OpenCL C has under no name, or with other types.
// Its __sync_NAME and __atomic_NAME are here too, and are all sequentially consistent.
//= ATOMIC T=int,uint,long,ulong SPACE=global,local,__generic
//= UPDATES OP:IS=add:+,sub:-,and:&,or:|,xor:^

//@ SUFFIX:T=:uint,l:ulong,ll:ulong
int __jocl_builtin_clz$SUFFIX($T x) { return (int)__op_ctlz(x); }

//@ SUFFIX:T=:uint,l:ulong,ll:ulong
int __jocl_builtin_ctz$SUFFIX($T x) { return (int)__op_ctpop(~x & (x - 1)); }

//@ SUFFIX:T=:uint,l:ulong,ll:ulong
int __jocl_builtin_popcount$SUFFIX($T x) { return (int)__op_ctpop(x); }

//@ SUFFIX:T=:uint,l:ulong,ll:ulong
int __jocl_builtin_parity$SUFFIX($T x) { return (int)__op_ctpop(x) & 1; }

//@ SUFFIX:T=:int,l:long,ll:long
int __jocl_builtin_ffs$SUFFIX($T x) { return x != 0 ? $BITS - (int)__op_ctlz(x & -x) : 0; }

//@ SUFFIX:T=:int,l:long,ll:long
int __jocl_builtin_clrsb$SUFFIX($T x) { return (int)__op_ctlz(x < 0 ? ~x : x) - 1; }

//@ NAME=clz,ctz T=unsigned
int __jocl_builtin_$NAMEg($T x, int if_zero) { return x ? __jocl_builtin_$NAMEg(x) : if_zero; }

//@ T=unsigned
int __jocl_builtin_clzg($T x) { return (int)clz(x); }

//@ T=unsigned
int __jocl_builtin_ctzg($T x) { return (int)popcount(($T)(~x & (x - 1))); }

//@ T=unsigned
int __jocl_builtin_popcountg($T x) { return (int)popcount(x); }

//@ SUFFIX:T=:double,f:float
$T __jocl_builtin_powi$SUFFIX($T x, int n) { return pown(x, n); }

//@ NAME:T=abs:int,labs:long,llabs:long
$T __jocl_builtin_$NAME($T x) { return __op_abs(x); }

//@ WIDTH:T=8:uchar,16:ushort,32:uint,64:ulong
$T __jocl_builtin_rotateleft$WIDTH($T x, $T count) { return __op_rotl(x, count); }

//@ WIDTH:T=8:uchar,16:ushort,32:uint,64:ulong
$T __jocl_builtin_rotateright$WIDTH($T x, $T count) { return __op_rotl(x, -count); }

//@ WIDTH:T=16:ushort,32:uint,64:ulong
$T __jocl_builtin_bswap$WIDTH($T x) { return __jocl_reverse_bytes(x); }

//@ WIDTH:T=8:uchar,16:ushort,32:uint,64:ulong
$T __jocl_builtin_bitreverse$WIDTH($T x) {
    x = __jocl_reverse_bytes(x);
    x = (x & ($T)0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & ($T)0x0f0f0f0f0f0f0f0f);
    x = (x & ($T)0x3333333333333333) << 2 | (x >> 2 & ($T)0x3333333333333333);
    return (x & ($T)0x5555555555555555) << 1 | (x >> 1 & ($T)0x5555555555555555);
}

//@ T=unsigned
$T __jocl_reverse_bytes($T x) {
    if ($BITS > 8) x = (x & ($T)0x00ff00ff00ff00ff) << 8 | (x >> 8 & ($T)0x00ff00ff00ff00ff);
    if ($BITS > 16) x = (x & ($T)0x0000ffff0000ffff) << 16 | (x >> 16 & ($T)0x0000ffff0000ffff);
    return $BITS > 32 ? __op_rotl(x, 32) : x;
}

//@ TO=writable FROM=readable
void __jocl_builtin_memcpy($TO void *to, const $FROM void *from, size_t size) {
    for (size_t i = 0; i < size; i++) (($TO uchar *)to)[i] = ((const $FROM uchar *)from)[i];
}

//@ TO=writable
void __jocl_builtin_memset($TO void *to, int value, size_t size) {
    for (size_t i = 0; i < size; i++) (($TO uchar *)to)[i] = (uchar)value;
}

//@ TO=writable FROM=readable
// Only pointers into one object can overlap, and those compare as their offsets do.
void __jocl_builtin_memmove($TO void *to, const $FROM void *from, size_t size) {
    bool backwards = (size_t)to > (size_t)from;
    for (size_t n = 0; n < size; n++) {
        size_t i = backwards ? size - 1 - n : n;
        (($TO uchar *)to)[i] = ((const $FROM uchar *)from)[i];
    }
}

//@ NAME:IS=add:+,sub:- T=integer SPACE=writable
bool __jocl_builtin_$NAME_overflow($T x, $T y, $SPACE $T *result) {
    $T wrapped = *result = ($T)(x $IS y);
    return wrapped != $NAME_sat(x, y);
}

//@ T=integer SPACE=writable
bool __jocl_builtin_mul_overflow($T x, $T y, $SPACE $T *result) {
    $T wrapped = *result = ($T)(x * y);
    return mul_hi(x, y) != ($T)-(wrapped < 0);
}

//@ NAME:IS=add:+,mul:*,and:&,or:|,xor:^ T=integer N=vector
$T __jocl_builtin_reduce_$NAME($T$N x) {
    $T result = x.s0;
    if ($I) result $IS= x$L;
    return result;
}

//@ NAME=min,max T=integer,real N=vector
$T __jocl_builtin_reduce_$NAME($T$N x) {
    $T result = x.s0;
    result = $NAME(result, x$L);
    return result;
}

//@ @UPDATES @ATOMIC
$T __jocl_builtin_sync_fetch_and_$OP(volatile $SPACE $T *pointer, $T value) {
    __release();
    return __atomic_$OP(pointer, value);
}

//@ @UPDATES @ATOMIC
$T __jocl_builtin_sync_$OP_and_fetch(volatile $SPACE $T *pointer, $T value) {
    return __jocl_builtin_sync_fetch_and_$OP(pointer, value) $IS value;
}

//@ @ATOMIC
$T __jocl_builtin_sync_val_compare_and_swap(volatile $SPACE $T *pointer, $T expected, $T value) {
    __release();
    return __atomic_cmpxchg(pointer, expected, value);
}

//@ @ATOMIC
bool __jocl_builtin_sync_bool_compare_and_swap(volatile $SPACE $T *pointer, $T expected, $T value) {
    return __jocl_builtin_sync_val_compare_and_swap(pointer, expected, value) == expected;
}

//@ @UPDATES @ATOMIC
$T __jocl_builtin_atomic_fetch_$OP(volatile $SPACE $T *pointer, $T value, int order) {
    return __jocl_builtin_sync_fetch_and_$OP(pointer, value);
}

//@ @UPDATES @ATOMIC
$T __jocl_builtin_atomic_$OP_fetch(volatile $SPACE $T *pointer, $T value, int order) {
    return __jocl_builtin_sync_$OP_and_fetch(pointer, value);
}

//@ @ATOMIC
$T __jocl_builtin_atomic_exchange_n(volatile $SPACE $T *pointer, $T value, int order) {
    __release();
    return __atomic_xchg(pointer, value);
}

//@ @ATOMIC
void __jocl_builtin_atomic_store_n(volatile $SPACE $T *pointer, $T value, int order) {
    __jocl_builtin_atomic_exchange_n(pointer, value, order);
}

//@ @ATOMIC
$T __jocl_builtin_atomic_load_n(const volatile $SPACE $T *pointer, int order) {
    $T value = __atomic_load(pointer);
    __order();
    return value;
}

//@ @ATOMIC
bool __jocl_builtin_atomic_compare_exchange_n(volatile $SPACE $T *pointer, private $T *expected,
                                              $T value, bool is_weak, int success, int failure) {
    $T wanted = *expected;
    *expected = __jocl_builtin_sync_val_compare_and_swap(pointer, wanted, value);
    return *expected == wanted;
}

//@ NAME:MORE=sync_synchronize:void,atomic_thread_fence:int~order
void __jocl_builtin_$NAME($MORE) { __fence(); }
