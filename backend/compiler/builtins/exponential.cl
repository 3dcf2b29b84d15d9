// Exponentials and the hyperbolic functions.
//
// Adding 1.5 * 2^FRACTION rounds a small number to an integer n, and leaves n in the low bits of
// the sum. Such a sum is called "shifted" here and in trigonometric.cl.

//@ T=real
// Keeps a NaN. Each comparison and its selection are one instruction.
$T __jocl_limit($T x, $T low, $T high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

//@ T:LOW:HIGH=float:-105:89,double:-746:710 lanewise
$T exp($T x) {
    const $T shifter = 0x1.8p$FRACTION$F + 2 * $BIAS;
    x = __jocl_limit(x, $LOW.0$F, $HIGH.0$F);
    $T shifted = __op_fmuladd(x, M_LOG2E$K, shifter), n = shifted - shifter;
    $T r = __op_fmuladd(n, -(${ln2_low}), __op_fmuladd(n, -${ln2_high}, x));
    return __op_scale(${exp(r)}, shifted);
}

//@ T:LOW:HIGH=float:-152:129,double:-1077:1025 lanewise
$T exp2($T x) {
    const $T shifter = 0x1.8p$FRACTION$F + 2 * $BIAS;
    x = __jocl_limit(x, $LOW.0$F, $HIGH.0$F);
    $T shifted = x + shifter, r = x - (shifted - shifter);
    return __op_scale(${exp2(r)}, shifted);
}

//@ T:LOW:HIGH=float:-46:39,double:-325:309 lanewise
$T exp10($T x) {
    const $T shifter = 0x1.8p$FRACTION$F + 2 * $BIAS;
    x = __jocl_limit(x, $LOW.0$F, $HIGH.0$F);
    $T shifted = __op_fmuladd(x, ${log2_10}, shifter), n = shifted - shifter;
    $T r = __op_fmuladd(n, -(${log10_2_low}), __op_fmuladd(n, -${log10_2_high}, x));
    return __op_scale(${exp10(r)}, shifted);
}

//@ T:HIGH=float:88.9f,double:709.9 lanewise
// Works at half scale, since 2^n may overflow where the result does not.
$T expm1($T x) {
    const $T shifter = 0x1.8p$FRACTION$F + ($BIAS - 1);
    x = __jocl_limit(x, -40.0$F, $HIGH);
    $T shifted = __op_fmuladd(x, M_LOG2E$K, shifter), n = shifted - shifter;
    $T r = __op_fmuladd(n, -(${ln2_low}), __op_fmuladd(n, -${ln2_high}, x));
    $T scale = as_$T(as_$U(shifted) << $FRACTION);
    $T halved = __op_fmuladd(__op_fmuladd(r * r, ${expm1_tail(r)}, r), scale, scale - 0.5$F);
    return __op_fabs(x) < 0x1p-60$F ? x : halved + halved;
}

//@ T=real
// expm1 for |x| < 80, with an error that grows with x. Its callers damp that error.
$T __jocl_damped_expm1($T x) {
    const $T shifter = 0x1.8p$FRACTION$F + $BIAS;
    $T shifted = __op_fmuladd(x, M_LOG2E$K, shifter);
    $T r = __op_fmuladd(shifted - shifter, -M_LN2$K, x);
    $T scale = as_$T(as_$U(shifted) << $FRACTION);
    return __op_fmuladd(__op_fmuladd(r * r, ${expm1_tail(r)}, r), scale, scale - 1.0$F);
}

//@ T=real lanewise
$T tanh($T x) {
    $T a = __op_fabs(x);
    a = a > 20.0$F ? 20.0$F : a;
    $T e = __jocl_damped_expm1(-2.0$F * a);
    return __op_copysign(e / (e + 2.0$F), x);
}

//@ T:HIGH=float:90,double:711
// (sinh a, cosh a) for a >= 0, by the addition formulas for n ln 2 + r, at quarter scale.
$T2 __jocl_sinh_cosh($T a) {
    const $T shifter = 0x1.8p$FRACTION$F + ($BIAS - 3);
    a = a > $HIGH.0$F ? $HIGH.0$F : a;
    $T shifted = __op_fmuladd(a, M_LOG2E$K, shifter), n = shifted - shifter;
    $T r = __op_fmuladd(n, -(${ln2_low}), __op_fmuladd(n, -${ln2_high}, a)), z = r * r;
    $T sinh_r = __op_fmuladd(r * z, ${sinh_tail(z)}, r), cosh_r_minus_1 = z * ${cosh_tail(z)};
    $T rising = as_$T(as_$U(shifted) << $FRACTION);
    $T falling = as_$T(as_$U(shifter - (n > 64.0$F ? 64.0$F : n)) << $FRACTION);
    $T s = rising - falling, c = rising + falling;
    return 4.0$F * ($T2)(s + __op_fmuladd(c, sinh_r, s * cosh_r_minus_1),
                         c + __op_fmuladd(s, sinh_r, c * cosh_r_minus_1));
}

//@ T=real lanewise
$T sinh($T x) {
    $T a = __op_fabs(x), result = __op_copysign(__jocl_sinh_cosh(a).x, x);
    return a < 0x1p-60$F ? x : result;
}

//@ T=real lanewise
$T cosh($T x) { return __jocl_sinh_cosh(__op_fabs(x)).y; }
