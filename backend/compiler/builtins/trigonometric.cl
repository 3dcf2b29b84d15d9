// The circular functions and their inverses.
//
// A reduced angle is (r, shifted): the angle is r + n pi / 2, with |r| at most about pi / 4 and n
// in the low bits of `shifted`.

//@ T=real
// Fused, the first step is exact, and three pieces of pi / 2 cover the worst cancellation.
$T2 __jocl_reduce_moderate($T a) {
    $T shifted = __op_fmuladd(a, M_2_PI$K, 0x1.8p$FRACTION$F), n = 0x1.8p$FRACTION$F - shifted;
    $T r = __op_fma(n, ${half_pi_low}, __op_fma(n, ${half_pi_high}, a));
    return ($T2)(__op_fma(n, ${half_pi_lowest}, r), shifted);
}

//@ T=float
// Multiplies by 2 / pi a digit at a time, in exact products, and drops whole turns as they appear.
// Every lane reads the same digit, so nothing gathers.
constant double __jocl_float_digits[] = {${two_over_pi_digits}};
__attribute__((cold))
float2 __jocl_reduce_huge(float a) {
    double whole = 0.0, fraction = 0.0;
#pragma unroll 1
    for (int i = 0; i < 8; i++) {
        double term = a * __jocl_float_digits[i];
        fraction += __op_fmuladd(__op_rint(0.25 * term), -4.0, term);
        double carry = __op_rint(fraction);
        whole += carry;
        fraction -= carry;
    }
    return (float2)((float)(fraction * M_PI_2), (float)whole + 0x1.8p23f);
}

//@
// x + y, and what rounding it lost.
double2 __jocl_exact_sum(double x, double y) {
    double sum = x + y, part = sum - x;
    return (double2)(sum, (x - (sum - part)) + (y - part));
}

//@ T=double
// The same for each half of a's significand in turn. The digits are scaled by 2^200, or the last
// would underflow.
constant double __jocl_double_digits[] = {${two_over_pi_digits}};
__attribute__((cold))
double2 __jocl_reduce_huge(double a) {
    a *= 0x1p-200;
    double upper = as_double(as_long(a) & -0x4000000L), lower = a - upper, whole = 0.0;
    double2 fraction = 0.0;
#pragma unroll 1
    for (int i = 0; i < 2 * 49; i++) {
        double term = (i & 1 ? lower : upper) * __jocl_double_digits[i >> 1];
        term = __op_fmuladd(__op_rint(0.25 * term), -4.0, term);
        double2 sum = __jocl_exact_sum(fraction.x, term);
        double carry = __op_rint(sum.x);
        whole += carry;
        fraction = __jocl_exact_sum(sum.x - carry, sum.y + fraction.y);
    }
    double low = __op_fmuladd(fraction.x, ${half_pi_low}, fraction.y * M_PI_2);
    return (double2)(__op_fmuladd(fraction.x, M_PI_2, low), whole + 0x1.8p52);
}

//@ T:MODERATE=float:0x1p17f,double:0x1p40
$T2 __jocl_reduce($T a) {
    $T2 reduced = __jocl_reduce_moderate(a);
    if (a > $MODERATE)
        reduced = __jocl_reduce_huge(a);
    return reduced;
}

//@ T=real
// Of the angle a pi.
$T2 __jocl_reduce_turns($T a) {
    a = __op_fmuladd(__op_rint(0.5$F * a), -2.0$F, a);
    $T shifted = __op_fmuladd(a, 2.0$F, 0x1.8p$FRACTION$F);
    $T r = __op_fmuladd(shifted - 0x1.8p$FRACTION$F, -0.5$F, a);
    return ($T2)(__op_fmuladd(r, ${pi_high}, r * ${pi_low}), shifted);
}

//@ T=real
// x, negated if the top bit of `sign` is set.
$T __jocl_flip($T x, $U sign) { return as_$T(as_$U(x) ^ (sign & as_$U(-0.0$F))); }

//@ T=real
// The sine of a reduced angle, advanced by so many quarter turns.
$T __jocl_sine($T2 reduced, $U quarters) {
    $T r = reduced.x, z = r * r;
    $T sine = __op_fmuladd(r * z, ${sin_tail(z)}, r), cosine = ${cos(z)};
    $U quadrant = as_$U(reduced.y) + quarters;
    $T result = as_$S(quadrant << ($BITS - 1)) < 0 ? cosine : sine;
    return __jocl_flip(result, quadrant << ($BITS - 2));
}

//@ T=real lanewise
$T sin($T x) { return __jocl_flip(__jocl_sine(__jocl_reduce(__op_fabs(x)), ($U)0), as_$U(x)); }

//@ T=real lanewise
$T cos($T x) { return __jocl_sine(__jocl_reduce(__op_fabs(x)), ($U)1); }

//@ T=real
$T2 __jocl_sin_cos($T x) {
    $T2 reduced = __jocl_reduce(__op_fabs(x));
    return ($T2)(__jocl_flip(__jocl_sine(reduced, ($U)0), as_$U(x)), __jocl_sine(reduced, ($U)1));
}

//@ T=real N=every SPACE=writable
$T$N sincos($T$N x, $SPACE $T$N *cosine) {
    $T$N sines, cosines;
    { $T2 both = __jocl_sin_cos(x$L); sines$L = both.x; cosines$L = both.y; }
    *cosine = cosines;
    return sines;
}

//@ T=real lanewise
$T tan($T x) {
    $T2 both = __jocl_sin_cos(x);
    return both.x / both.y;
}

//@ T=real lanewise
// Adding zero makes every zero positive, before the argument's sign is applied.
$T sinpi($T x) {
    return __jocl_flip(__jocl_sine(__jocl_reduce_turns(__op_fabs(x)), ($U)0) + 0.0$F, as_$U(x));
}

//@ T=real lanewise
$T cospi($T x) { return __jocl_sine(__jocl_reduce_turns(__op_fabs(x)), ($U)1) + 0.0$F; }

//@ lanewise
double tanpi(double x) { return sinpi(x) / cospi(x); }

//@ lanewise
// In float, the roundings of the angle and of both series would add up to 3 ulp.
float tanpi(float x) { return (float)tanpi((double)x); }

//@ T=real
// asin(a) up to a = 1/2, and acos(a) / 2 beyond.
$T __jocl_asin_reduced($T a) {
    bool beyond = a > 0.5$F;
    $T z = beyond ? __op_fmuladd(a, -0.5$F, 0.5$F) : a * a, root = __op_sqrt(z);
    $T s = beyond ? root : a;
    return __op_fmuladd(s * z, ${asin_tail(z)}, s);
}

//@ PI:UNIT:RIGHT=:1:M_PI_2,pi:M_1_PI:0.5 T=real lanewise
// Here and below, `unit` is one radian and `right` a right angle, in the result's units.
$T asin$PI($T x) {
    const $T unit = $UNIT, right = $RIGHT;
    $T a = __op_fabs(x), angle = __jocl_asin_reduced(a) * unit;
    return __op_copysign(a > 0.5$F ? __op_fmuladd(angle, -2.0$F, right) : angle, x);
}

//@ PI:UNIT:RIGHT=:1:M_PI_2,pi:M_1_PI:0.5 T=real lanewise
$T acos$PI($T x) {
    const $T unit = $UNIT, right = $RIGHT;
    $T a = __op_fabs(x), angle = __op_copysign(__jocl_asin_reduced(a) * unit, x);
    $T beyond = __op_fmuladd(angle, 2.0$F, x < 0.0$F ? 2 * right : 0.0$F);
    return a > 0.5$F ? beyond : right - angle;
}

//@ T=real
// For q from 0 to 1.
$T __jocl_atan_reduced($T q) {
    $T z = q * q;
    return __op_fmuladd(q * z, ${atan_tail(z)}, q);
}

//@ PI:UNIT:RIGHT=:1:M_PI_2,pi:M_1_PI:0.5 T=real lanewise
$T atan$PI($T x) {
    const $T unit = $UNIT, right = $RIGHT;
    $T a = __op_fabs(x), inverse = 1.0$F / a;
    $T angle = __jocl_atan_reduced(a > 1.0$F ? inverse : a) * unit;
    // Programs compute pi as 4 * atan(1).
    angle = a == 1.0$F ? right / 2 : angle;
    return __op_copysign(a > 1.0$F ? right - angle : angle, x);
}

//@ PI:UNIT:RIGHT=:1:M_PI_2,pi:M_1_PI:0.5 T=real lanewise
$T atan2$PI($T y, $T x) {
    const $T unit = $UNIT, right = $RIGHT;
    $T across = __op_fabs(x), up = __op_fabs(y);
    bool steep = up > across;
    $T angle = __jocl_atan_reduced((steep ? across : up) / (steep ? up : across)) * unit;
    $T diagonal = up == 0.0$F ? 0.0$F : right / 2;
    angle = up == across ? diagonal : angle;
    angle = steep ? right - angle : angle;
    return __op_copysign(as_$S(x) < 0 ? 2 * right - angle : angle, y);
}
