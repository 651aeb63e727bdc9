#if IS_CPU
INLINE real exponential_near_zero(real r)
{
    const real r2 = r * r;
#if BITS == 64
    real odd = 2.510038549551032e-08, even = 2.7620088445409746e-07;
    odd = odd * r2 + 2.7557268459997064e-06, even = even * r2 + 2.4801521295954376e-05;
    odd = odd * r2 + 0.00019841269863053618, even = even * r2 + 0.0013888888917213717;
    odd = odd * r2 + 0.008333333333330062, even = even * r2 + 0.04166666666662413;
    odd = odd * r2 + 0.16666666666666669, even = even * r2 + 0.5000000000000001;
#else
    const real odd = 0.008363179052722578f * r2 + 0.16666576989698775f;
    const real even = (0.0013926183587713494f * r2 + 0.041666554617204574f) * r2 + 0.5f;
#endif
    return ((odd * r + even) * r2 + r) + (real)1;
}

#if BITS == 64
#define MANTISSA 52
#define SHIFTER 0x1.8p52
#else
#define MANTISSA 23
#define SHIFTER 0x1.8p23f
#endif

// exp(x) = 2^k exp(r) with |r| <= ln(2) / 2. This gives exp(r), and k in the low bits of `shifted`.
INLINE real exponential_reduced(real x, real *shifted)
{
    const scalar ln2_high = BITS == 64 ? NUMBER(0x1.62e42feep-1) : NUMBER(0x1.62ep-1);
    const scalar ln2_low = BITS == 64 ? NUMBER(1.9082149292705877e-10) : NUMBER(3.1946184945309415e-05);
    *shifted = x * NUMBER(1.4426950408889634) + SHIFTER;
    const real k = *shifted - SHIFTER;
    return exponential_near_zero((x - k * ln2_high) - k * ln2_low);
}

// 2^k comes in two factors, so that overflow and gradual underflow happen as they should.
INLINE real exponential_anywhere(real x)
{
    const real limit = BITS == 64 ? 750 : 105;
    real shifted;
    const real near_one = exponential_reduced(limit < x ? limit : -limit > x ? -limit : x, &shifted);
    const integer half_k = AS(integer_scalar)((shifted - SHIFTER) * NUMBER(0.5) + SHIFTER) << MANTISSA;
    const integer rest = (AS(integer_scalar)(shifted) << MANTISSA) - half_k;
    const integer one = AS(integer_scalar)((real)1);
    return near_one * AS(scalar)(one + half_k) * AS(scalar)(one + rest);
}

// To within 2 units in the last place. Inlined, it is faster than the CPU runtimes' own.
INLINE real exponential(real x)
{
    // The shortcuts give the same bits. In most steps of a simulation k is 0 on every path.
    if (LIKELY_ALL(fabs(x) < (real)NUMBER(0.34))) return exponential_near_zero(x);
    if (LIKELY_ALL(fabs(x) < (real)(BITS == 64 ? 700 : 86))) {
        real shifted;
        const real near_one = exponential_reduced(x, &shifted);
        return AS(scalar)(AS(integer_scalar)(near_one) + (AS(integer_scalar)(shifted) << MANTISSA));
    }
    return exponential_anywhere(x);
}
#elif FAST && BITS == 32 && IS_NVIDIA
// This overflows to infinity and keeps NaN. It gives 0 below 1e-38, which saves three instructions.
INLINE real exponential(real x)
{
    x *= M_LOG2E_F;
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
#elif FAST && BITS == 32
// OpenCL leaves the range of a native function to the device.
INLINE real exponential(real x) { return fabs(x) < 87 ? native_exp(x) : exp(x); }
#else
INLINE real exponential(real x) { return exp(x); }
#endif
