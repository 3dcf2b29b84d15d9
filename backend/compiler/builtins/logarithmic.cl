// Logarithms, powers, roots and the inverse hyperbolic functions.

//@ T=real
// True for zero, subnormal, negative and infinite numbers, and for NaN.
bool __jocl_not_positive_normal($T x) {
    return as_$U(x) - as_$U($FLT_MIN) > as_$U($FLT_MAX) - as_$U($FLT_MIN);
}

//@ T=real
// (m, e) with x = m 2^e and m within a factor of sqrt(2) of 1. Where the logarithm is infinite or
// NaN, so is e, and m is still in range.
$T2 __jocl_log_reduce($T x) {
    $T bias = 0x1p$FRACTION$F + $BIAS;
    if (__jocl_not_positive_normal(x)) {
        // Minus the logarithm, for zero, infinity, a negative number or NaN.
        $T limit = 1.0$F / __op_fabs(__op_sqrt(x)) - x;
        bias = __op_fabs(limit) <= $FLT_MAX ? bias + $FRACTION : limit;
        x *= 0x1p$FRACTION$F;
    }
    const $U least = as_$U(M_SQRT1_2$K);
    $U bits = as_$U(x) + (as_$U(1.0$F) - least);
    return ($T2)(as_$T((bits & (as_$U($FLT_MIN) - 1)) + least),
                 as_$T(bits >> $FRACTION | as_$U(0x1p$FRACTION$F)) - bias);
}

//@ T=float
// log(1 + f), where 1 + f is in the range of m.
float __jocl_log1p_reduced(float f) { return __op_fmuladd(f * f, ${log_tail(f)}, f); }

//@ T=double
// The same as 2 atanh(s), arranged so that the leading term is exact.
double __jocl_log1p_reduced(double f) {
    double s = f / (f + 2.0), z = s * s;
    return __op_fmuladd(s, __op_fmuladd(z, ${log_tail(z)}, -f), f);
}

//@ T=real lanewise
$T log($T x) {
    $T2 parts = __jocl_log_reduce(x);
    return __op_fmuladd(parts.y, M_LN2$K, __jocl_log1p_reduced(parts.x - 1.0$F));
}

//@ T=real lanewise
$T log2($T x) {
    $T2 parts = __jocl_log_reduce(x);
    return __op_fmuladd(__jocl_log1p_reduced(parts.x - 1.0$F), M_LOG2E$K, parts.y);
}

//@ T=real lanewise
// The extra pieces of the constants make the logarithm of a power of ten exact.
$T log10($T x) {
    $T2 parts = __jocl_log_reduce(x);
    $T e = parts.y, natural = __jocl_log1p_reduced(parts.x - 1.0$F);
    $T low = __op_fmuladd(natural, ${log10_e_low}, e * ${log10_2_low});
    $T result = __op_fmuladd(e, ${log10_2_high}, __op_fmuladd(natural, ${log10_e_high}, low));
    return __op_fabs(e) > $FLT_MAX ? e : result;
}

//@ T=real lanewise
// Where rounding 1 + x would matter, the reduced argument comes from x itself.
$T log1p($T x) {
    $T sum = 1.0$F + x;
    $T2 parts = __jocl_log_reduce(sum);
    $T scale = as_$T(as_$U(parts.x) - as_$U(sum) + as_$U(1.0$F));
    $T f = __op_fabs(parts.y) < 20.0$F ? __op_fmuladd(x, scale, scale - 1.0$F) : parts.x - 1.0$F;
    return __op_copysign(__op_fmuladd(parts.y, M_LN2$K, __jocl_log1p_reduced(f)), x);
}

//@ T=real lanewise
$T asinh($T x) {
    $T a = __op_fabs(x);
    bool huge = a > 0x1p60$F;
    $T excess = a * a / (1.0$F + __op_sqrt(__op_fmuladd(a, a, 1.0$F)));
    return __op_copysign(log1p(huge ? a : a + excess) + (huge ? M_LN2$K : 0.0$F), x);
}

//@ T=real lanewise
$T acosh($T x) {
    $T t = x < 1.0$F ? NAN : x - 1.0$F;
    bool huge = t > 0x1p60$F;
    $T root = __op_sqrt(__op_fmuladd(t, t, t + t));
    return log1p(huge ? t : t + root) + (huge ? M_LN2$K : 0.0$F);
}

//@ T=real lanewise
$T atanh($T x) {
    $T a = __op_fabs(x);
    return __op_copysign(0.5$F * log1p((a + a) / (1.0$F - a)), x);
}

//@ T=real
// s = (m - 1) / (m + 1) as a sum of two, so that log(m) = 2 atanh(s).
$T2 __jocl_atanh_argument($T m) {
    $T f = m - 1.0$F, inverse = 1.0$F / (m + 1.0$F), s = f * inverse;
    return ($T2)(s, __op_fma(-s, f, __op_fmuladd(s, -2.0$F, f)) * inverse);
}

//@ T=float
// log2(x) as a sum of two, good to about 29 bits.
float2 __jocl_precise_log2(float x) {
    const float linear = ${log2_linear_high};
    float2 parts = __jocl_log_reduce(x), s = __jocl_atanh_argument(parts.x);
    float z = s.x * s.x, high = __op_fma(linear, s.x, parts.y);
    float low = __op_fma(linear, s.x, parts.y - high);
    low = __op_fmuladd(s.y, __op_fmuladd(z, linear, linear), low);
    float tail = __op_fmuladd(z, ${log2_tail(z)}, ${log2_linear_low});
    return (float2)(high, __op_fmuladd(s.x, tail, low));
}

//@ T=double
// An exponent of a thousand magnifies the error, so the cubic term is a sum of two as well.
double2 __jocl_precise_log2(double x) {
    const double linear = ${log2_linear_high}, cubic = ${log2_cubic_high};
    double2 parts = __jocl_log_reduce(x), s = __jocl_atanh_argument(parts.x);
    double z = s.x * s.x, cube = z * s.x;
    double cube_low = __op_fmuladd(__op_fma(s.x, s.x, -z), s.x, __op_fma(z, s.x, -cube));
    double first = __op_fma(linear, s.x, parts.y), high = __op_fma(cubic, cube, first);
    double low = __op_fma(linear, s.x, parts.y - first) + __op_fma(cubic, cube, first - high);
    low = __op_fmuladd(s.y, __op_fmuladd(z, linear, linear), low);
    low = __op_fmuladd(s.x, ${log2_linear_low}, __op_fmuladd(cube_low, cubic, low));
    double tail = __op_fmuladd(z, ${log2_tail(z)}, ${log2_cubic_low});
    return (double2)(high, __op_fmuladd(cube, tail, low));
}

//@ T:LOW:HIGH=float:-154:130,double:-1079:1026
// a^(y + y excess) for finite y and finite a > 0.
$T __jocl_power($T a, $T y, $T excess) {
    const $T shifter = 0x1.8p$FRACTION$F + 2 * $BIAS;
    $T2 logarithm = __jocl_precise_log2(a);
    $T high = logarithm.x;
    $T low = excess == 0.0$F ? logarithm.y : __op_fmuladd(high, excess, logarithm.y);
    $T shifted = __jocl_limit(y * (high + low), $LOW.0$F, $HIGH.0$F) + shifter;
    $T r = __op_fmuladd(y, low, __op_fma(y, high, shifter - shifted));
    // Past the limits r can be anything, and must not undo the overflow or underflow.
    r = __op_fabs(r) < 1.0$F ? r : 0.0$F;
    return __op_scale(${exp2(r)}, shifted);
}

//@ T=real
// Replaces `power` by the limit of a^y where a is zero or either is not finite. NaN if it has none.
$T __jocl_power_limit($T power, $T a, $T y) {
    $T growth = (a - 1.0$F) * y;
    $T limit = growth > 0.0$F ? INFINITY : NAN;
    limit = growth < 0.0$F ? 0.0$F : limit;
    return (a > 0.0$F) & (a <= $FLT_MAX) & (__op_fabs(y) <= $FLT_MAX) ? power : limit;
}

//@ T=real lanewise
$T powr($T x, $T y) {
    $T result = __jocl_power(x, y, 0.0$F);
    if (__jocl_not_positive_normal(x) | !(__op_fabs(y) <= $FLT_MAX))
        result = x < 0.0$F ? NAN : __jocl_power_limit(result, x, y);
    return result;
}

//@ T=real lanewise
// The exponent is most often a constant, and then the first test leaves a product or nothing.
$T pow($T x, $T y) {
    $T result;
    if ((y == 2.0$F) | (y == 3.0$F)) {
        result = x * x * (y == 3.0$F ? x : 1.0$F);
    } else {
        $T a = __op_fabs(x);
        result = __jocl_power(a, y, 0.0$F);
        if (__jocl_not_positive_normal(x) | !(__op_fabs(y) <= $FLT_MAX)) {
            result = __jocl_power_limit(result, a, y);
            result = (y == 0.0$F) | (x == 1.0$F) | ((a == 1.0$F) & (y == y)) ? 1.0$F : result;
            bool whole = __op_rint(y) == y, even = __op_rint(0.5$F * y) == 0.5$F * y;
            result = whole & !even ? __op_copysign(result, x) : result;
            result = !whole & (x < 0.0$F) & (a <= $FLT_MAX) ? NAN : result;
        }
    }
    return result;
}

//@ T=real lanewise
$T pown($T x, int n) {
    $T result;
    if ((uint)n < 8) {
        $T square = x * x;
        result = (n & 1 ? x : 1.0$F) * (n & 2 ? square : 1.0$F) * (n & 4 ? square * square : 1.0$F);
    } else {
        $T a = __op_fabs(x), y = ($T)n;
        $T dropped = (($T)(n & ~0xff) - y) + ($T)(n & 0xff);
        result = __jocl_power_limit(__jocl_power(a, y, dropped / y), a, y);
        result = n & 1 ? __op_copysign(result, x) : result;
    }
    return result;
}

//@ T=real lanewise
$T rootn($T x, int n) {
    $T a = __op_fabs(x), y = 1.0$F / ($T)n;
    $T result = __jocl_power_limit(__jocl_power(a, y, __op_fma(-y, ($T)n, 1.0$F)), a, y);
    $T even = (x < 0.0$F) | (n == 0) ? NAN : result;
    return n & 1 ? __op_copysign(result, x) : even;
}

//@ T=real lanewise
$T sqrt($T x) { return __op_sqrt(x); }

//@ lanewise
float rsqrt(float x) { return __op_rsqrt(x); }

//@ lanewise
// One cubic step from the float result costs less than a double's root and division.
double rsqrt(double x) {
    float narrow = (float)x;
    double y = __op_rsqrt(narrow), error = __op_fmuladd(-x * y, y, 1.0);
    y = __op_fmuladd(y * error, __op_fmuladd(error, 0.375, 0.5), y);
    if (__jocl_not_positive_normal(narrow))
        y = __op_rsqrt(x);
    return y;
}

//@ T:STEPS=float:1,double:2 lanewise
// A third of the bits, centred by 0.034 of an exponent, is a root within 4%.
// Each of Halley's steps triples the good digits, and a last step of Newton's rounds well.
$T cbrt($T x) {
    $T a = __op_fabs(x);
    bool small = a < 1.0$F;
    $T scaled = a * (small ? 0x1p60$F : 0x1p-60$F);
    float top = (float)(int)(as_$S(scaled) >> ($BITS - 32));
    const float rebias = ($BIAS * 2 / 3.0f - 0.034f) * (1 << ($FRACTION + 32 - $BITS));
    int third = (int)__op_fmuladd(top, 1.0f / 3, rebias);
    $T root = as_$T(($S)third << ($BITS - 32));
    for (int i = 0; i < $STEPS; i++) {
        $T cube = root * root * root;
        root *= __op_fmuladd(scaled, 2.0$F, cube) / __op_fmuladd(cube, 2.0$F, scaled);
    }
    root = __op_fmuladd(scaled / (root * root) - root, 1.0$F / 3, root);
    root = __op_copysign(root * (small ? 0x1p-20$F : 0x1p20$F), x);
    return (a > 0.0$F) & (a <= $FLT_MAX) ? root : x;
}

//@ T=real lanewise
$T hypot($T x, $T y) {
    $T result = length(($T2)(x, y));
    return (__op_fabs(x) > $FLT_MAX) | (__op_fabs(y) > $FLT_MAX) ? INFINITY : result;
}
