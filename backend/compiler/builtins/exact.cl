// The math functions whose results are exact: rounding, remainders and the parts of a number.

//@ NAME:OPERATION=fabs:fabs,floor:floor,ceil:ceil,trunc:ftrunc,rint:rint T=real lanewise
$T $NAME($T x) { return __op_$OPERATION(x); }

//@ T=real lanewise
// Adding a whole half would round the number just below it up to 1.
$T round($T x) { return __op_ftrunc(x + __op_copysign(0.5$F - $FLT_EPSILON / 4, x)); }

//@ T=real lanewise
$T copysign($T x, $T y) { return __op_copysign(x, y); }

//@ NAME=fmin,fmax T=real lanewise scalar=1
$T $NAME($T x, $T y) { return __op_$NAME(x, y); }

//@ NAME:WINS=max:>,min:< T=real lanewise
$T $NAMEmag($T x, $T y) {
    $T tie = __op_f$NAME(x, y);
    return __op_fabs(x) $WINS __op_fabs(y) ? x : (__op_fabs(y) $WINS __op_fabs(x) ? y : tie);
}

//@ T=real lanewise
$T fdim($T x, $T y) { return x <= y ? 0.0$F : x - y; }

//@ NAME:OPERATION=fma:fma,mad:fmuladd T=real lanewise
$T $NAME($T x, $T y, $T z) { return __op_$OPERATION(x, y, z); }

//@ T=real lanewise
$T nan($U code) { return as_$T(code | as_$U(($T)INFINITY) | ($U)1 << ($FRACTION - 1)); }

//@ T=real lanewise
$T nextafter($T x, $T y) {
    $T next = as_$T(as_$S(x) + ((x < y) == (x > 0.0$F) ? 1 : -1));
    next = x == 0.0$F ? __op_copysign(as_$T(($S)1), y) : next;
    next = x == y ? y : next;
    return (x == x) & (y == y) ? next : NAN;
}

//@ T=real lanewise
$T __jocl_fract($T x) {
    $T fraction = x - __op_floor(x);
    fraction = fraction > 1.0$F - $FLT_EPSILON / 2 ? 1.0$F - $FLT_EPSILON / 2 : fraction;
    return (x == 0.0$F) | (__op_fabs(x) > $FLT_MAX) ? __op_copysign(0.0$F, x) : fraction;
}

//@ T=real lanewise
$T __jocl_modf($T x) {
    return __op_copysign(__op_fabs(x) > $FLT_MAX ? 0.0$F : x - __op_ftrunc(x), x);
}

//@ NAME:WHOLE=fract:floor,modf:trunc T=real N=every SPACE=writable
$T$N $NAME($T$N x, $SPACE $T$N *whole) {
    *whole = $WHOLE(x);
    return __jocl_$NAME(x);
}

//@ T=real
bool __jocl_has_exponent($T x) { return (x != 0.0$F) & (__op_fabs(x) <= $FLT_MAX); }

//@ T=real lanewise
// The e of x = m 2^e, with |m| from 1/2 to 1.
int __jocl_exponent($T x) {
    $T a = __op_fabs(x);
    bool subnormal = a < $FLT_MIN;
    int biased = (int)(as_$U(a * (subnormal ? 0x1p$FRACTION$F : 1.0$F)) >> $FRACTION);
    return __jocl_has_exponent(x) ? biased - (subnormal ? $BIAS - 1 + $FRACTION : $BIAS - 1) : 0;
}

//@ T=real lanewise
// That m.
$T __jocl_significand($T x) {
    $U bits = as_$U(x * (__op_fabs(x) < $FLT_MIN ? 0x1p$FRACTION$F : 1.0$F));
    $T significand = as_$T((bits & ~as_$U(($T)INFINITY)) | as_$U(0.5$F));
    return __jocl_has_exponent(x) ? significand : x;
}

//@ T=real N=every SPACE=writable
$T$N frexp($T$N x, $SPACE int$N *exponent) {
    *exponent = __jocl_exponent(x);
    return __jocl_significand(x);
}

//@ T=real lanewise
int ilogb($T x) {
    int special = x == 0.0$F ? FP_ILOGB0 : (x == x ? INT_MAX : FP_ILOGBNAN);
    int exponent = __jocl_exponent(x) - 1;
    return __jocl_has_exponent(x) ? exponent : special;
}

//@ T=real lanewise
$T logb($T x) {
    $T special = x == 0.0$F ? -INFINITY : __op_fabs(x), exponent = ($T)(__jocl_exponent(x) - 1);
    return __jocl_has_exponent(x) ? exponent : special;
}

//@ lanewise scalar=1
float ldexp(float x, int n) {
    return (float)(x * as_double((long)(clamp(n, -300, 300) + 1023) << 52));
}

//@ lanewise scalar=1
// Starting from the significand, only the last product can round.
double ldexp(double x, int n) {
    int exponent = clamp(clamp(n, -2200, 2200) + __jocl_exponent(x), -1100, 1100);
    return __op_scale(__jocl_significand(x), exponent + (0x1.8p52 + 2 * 1023));
}

//@ T=real
// (remainder, quotient) of a / d, rounded down, where the quotient is small enough to be exact.
$T2 __jocl_short_division($T a, $T d) {
    $T quotient = __op_ftrunc(a / d), rest = a < d ? a : __op_fma(-quotient, d, a);
    return rest < 0.0$F ? ($T2)(rest + d, quotient - 1.0$F) : ($T2)(rest, quotient);
}

//@ T=real
bool __jocl_is_long_division($T a, $T d) {
    return (a > d * 0x1p$FRACTION$F) & (a <= $FLT_MAX) & (d > 0.0$F);
}

//@ T=real
// Takes off multiples of 128 d until the division is short.
__attribute__((cold))
$T __jocl_shorten_division($T a, $T d) {
    do {
        int gap = __jocl_exponent(a) - __jocl_exponent(d);
        a = __jocl_short_division(a, ldexp(d, max(gap - ($FRACTION - 1), 7))).x;
    } while (__jocl_is_long_division(a, d));
    return a;
}

//@ T=real
// As a short division for any a, d >= 0, but only the low 7 bits of the quotient are right.
$T2 __jocl_long_division($T a, $T d) {
    if (__jocl_is_long_division(a, d))
        a = __jocl_shorten_division(a, d);
    return __jocl_short_division(a, d);
}

//@ T=real lanewise
$T fmod($T x, $T y) { return __op_copysign(__jocl_long_division(__op_fabs(x), __op_fabs(y)).x, x); }

//@ T=real
// (remainder, quotient) with the quotient rounded to nearest even and cut to 7 bits.
$T2 __jocl_nearest_division($T x, $T y) {
    $T d = __op_fabs(y);
    $T2 result = __jocl_long_division(__op_fabs(x), d);
    bool odd = __op_rint(0.5$F * result.y) != 0.5$F * result.y;
    $T twice = result.x + result.x;
    result = (twice > d) | ((twice == d) & odd) ? result + ($T2)(-d, 1.0$F) : result;
    $T low_bits = __op_fmuladd(__op_floor(result.y / 128), -128.0$F, result.y);
    low_bits = result.x == result.x ? low_bits : 0.0$F;
    return ($T2)(__jocl_flip(result.x, as_$U(x)), __jocl_flip(low_bits, as_$U(x) ^ as_$U(y)));
}

//@ T=real lanewise
$T remainder($T x, $T y) { return __jocl_nearest_division(x, y).x; }

//@ T=real N=every SPACE=writable
$T$N remquo($T$N x, $T$N y, $SPACE int$N *quotient) {
    $T$N remainders;
    int$N quotients;
    { $T2 q = __jocl_nearest_division(x$L, y$L); remainders$L = q.x; quotients$L = (int)q.y; }
    *quotient = quotients;
    return remainders;
}
