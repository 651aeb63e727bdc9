// Box-Muller: a pair of normals is sqrt(-2 log u) times the cosine and the sine of 2 pi v.
#if IS_NVIDIA
// Its own functions spend instructions on subnormal numbers and infinities, which never come here.
INLINE float rough_log2(float x) { asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
INLINE float rough_sqrt(float x) { asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
#else
#define rough_log2 native_log2
#define rough_sqrt native_sqrt
#endif

#if FAST && !IS_CPU
INLINE void box_muller(const word block[4], real normals[4])
{
#pragma unroll
    for (int at = 0; at < 4; at += 2) {
        // Near 1, native_log2 is no better than its own size and may have the wrong sign.
        const float u = (float)block[at] * 0x1p-32f + 0x1p-33f;
        const float f = (float)as_int(block[at]) * 0x1p-32f + 0x1p-33f;
        const float radius = rough_sqrt(u > 0.9921875f ? f * (f - 2) : rough_log2(u) * -1.38629436f);
        // The signed word gives an angle from -pi to pi, where native_sin and native_cos are best.
        const float angle = (float)as_int(block[at + 1]) * 1.46291808e-09f + 7.3145904e-10f;
        normals[at] = radius * native_cos(angle), normals[at + 1] = radius * native_sin(angle);
    }
}
#else

// A `variate` is a real in the precision of the normals, and `bits` is a word in a lane as wide.
#if BITS == 64 && !FAST
#define VARIATE_BITS 64
#define variate_scalar double
#define bits_scalar ulong
#else
#define VARIATE_BITS 32
#define variate_scalar float
#define bits_scalar uint
#endif
typedef VECTOR(variate_scalar) variate;
typedef VECTOR(bits_scalar) bits;

// The model's division and roots may be correctly rounded. On NVIDIA that would slow the draws and
// change their last bit.
#if IS_NVIDIA && VARIATE_BITS == 32
#define variate_divide native_divide
#define variate_sqrt rough_sqrt
#elif IS_NVIDIA
// A guess of 20 bits, a step that trebles them, and a correction that rounds the result.
INLINE double variate_divide(double top, double bottom)
{
    double inverse;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(bottom));
    const double error = fma(-bottom, inverse, 1.0);
    inverse = fma(inverse, fma(error, error, error), inverse);
    const double quotient = top * inverse;
    return fma(fma(-bottom, quotient, top), inverse, quotient);
}

INLINE double variate_sqrt(double x)
{
    double inverse;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(x));
    const double error = fma(-x, inverse * inverse, 1.0);
    inverse = fma(fma(error, 0.375, 0.5), error * inverse, inverse);
    const double root = x * inverse;
    return fma(fma(-root, root, x), 0.5 * inverse, root);
}
#else
#define variate_divide(top, bottom) (top) / (bottom)
#define variate_sqrt sqrt
#endif

// u = 2^k (1 + f), with 1 + f within a factor sqrt(2) of 1. Its logarithm is a series in s = f / (2 + f).
typedef struct { variate k, s; } Reduced;

#if VARIATE_BITS == 64
INLINE Reduced reduced_uniform(bits w)
{
    const ulong root_half = as_ulong(0.7071067811865476);
    const bits offset = AS(ulong)(AS(double)(w | as_ulong(0x1p52)) - (0x1p52 - 0.5)) - root_half;
    const variate f = AS(double)((offset & 0xFFFFFFFFFFFFFUL) + root_half) - 1.0;
    return (Reduced){AS(double)((offset + (1UL << 62)) >> 52 | as_ulong(0x1p52)) - (0x1p52 + 1056), variate_divide(f, f + 2.0)};
}

INLINE variate radius(Reduced u)
{
    const variate z = u.s * u.s, z2 = z * z;
    const variate series = (((0.14617807153417325 * z2 + 0.1818289243253687) * z2 + 0.28571428626253836) * z2
        + 0.666666666666667) + ((0.15331611722055008 * z2 + 0.22222211089379496) * z2 + 0.3999999999989889) * z;
    return variate_sqrt(u.k * -1.3862943611198906 - (u.s + u.s) * (series * z + 2.0));
}

// Of the angle from the nearest quarter turn, which the low 30 bits give.
INLINE variate sine_and_cosine(bits turned, variate *cosine)
{
    const variate steps = AS(double)(((turned + turned) & 0x7FFFFFFFu) | as_ulong(0x1p51)) - (0x1p51 + 0x1p29 - 0.5);
    const variate t = steps * 1.4629180792671596e-09, z = t * t;
    *cosine = 1.0 + z * ((((((-1.1367998654022494e-11 * z + 2.0875886738047052e-09) * z
        - 2.7557315566341895e-07) * z + 2.480158729369346e-05) * z - 0.0013888888888880775) * z
        + 0.04166666666666664) * z - 0.5);
    return t + t * z * (((((1.5918129294866608e-10 * z - 2.5051131845003624e-08) * z
        + 2.755731610255244e-06) * z - 0.00019841269836758574) * z + 0.008333333333330948) * z - 0.16666666666666666);
}
#else
INLINE Reduced reduced_uniform(bits w)
{
    const int root_half = as_int(0.7071067811865476f);
    const VECTOR(int) offset = AS(int)(CONVERT(float, w) + 0.5f) - root_half;
    const variate k = CONVERT(float, (offset >> 23) - 32);
    // Near 1 a float holds too few digits of u, but all of 1 - u.
    const variate f = k == 0.0f ? (CONVERT(float, AS(int)(w)) + 0.5f) * 0x1p-32f
                                : AS(float)((offset & 0x7FFFFF) + root_half) - 1.0f;
    return (Reduced){k, variate_divide(f, f + 2.0f)};
}

INLINE variate radius(Reduced u)
{
    const variate z = u.s * u.s;
    const variate series = (0.29580985929974424f * z + 0.39988757716604845f) * z + 0.6666668509542907f;
    return variate_sqrt(u.k * -1.3862943611198906f - (u.s + u.s) * (series * z + 2.0f));
}

INLINE variate sine_and_cosine(bits turned, variate *cosine)
{
    const variate steps = CONVERT(float, AS(int)(turned & 0x3FFFFFFFu) - 0x20000000) + 0.5f;
    const variate t = steps * 1.4629180792671596e-09f, z = t * t;
    *cosine = 1.0f + z * (((2.4463788293265746e-05f * z - 0.0013887589155600576f) * z
        + 0.04166665064451703f) * z - 0.5f);
    return t + t * z * ((-0.00019587890880412386f * z + 0.008332748270629749f) * z - 0.1666666466231438f);
}
#endif

INLINE void normal_pair(Reduced u, bits angular, real pair[2])
{
    const variate length = radius(u);
    const bits turned = angular + 0x20000000u, sign = (bits_scalar)1 << (VARIATE_BITS - 1);
    const bits half_turn = turned << (VARIATE_BITS - 32), quarter_turn = half_turn << 1;
    variate cosine;
    const variate sine = sine_and_cosine(turned, &cosine);
#if IS_CPU
    // An odd quarter swaps the two. Compilers make a long job of two choices between vectors.
    const bits swap = (AS(bits_scalar)(sine) ^ AS(bits_scalar)(cosine)) & -(quarter_turn >> (VARIATE_BITS - 1));
    const bits x = AS(bits_scalar)(cosine) ^ swap, y = AS(bits_scalar)(sine) ^ swap;
#else
    const bits x = AS(bits_scalar)(quarter_turn & sign ? sine : cosine);
    const bits y = AS(bits_scalar)(quarter_turn & sign ? cosine : sine);
#endif
    pair[0] = to_real(length * AS(variate_scalar)(x ^ ((half_turn ^ quarter_turn) & sign)));
    pair[1] = to_real(length * AS(variate_scalar)(y ^ (half_turn & sign)));
}

// A CPU looks only so far ahead, and overlaps the rounds of short loops better than long chains of
// straight code. So both divisions start first.
#if IS_CPU
#define EACH_PAIR _Pragma("unroll 1") for (int pair = 0; pair < 2; pair++)
#else
#define EACH_PAIR _Pragma("unroll") for (int pair = 0; pair < 2; pair++)
#endif

INLINE void box_muller(const word block[4], real normals[4])
{
    const bits radial[2] = {CONVERT(bits_scalar, block[0]), CONVERT(bits_scalar, block[2])};
    const bits angular[2] = {CONVERT(bits_scalar, block[1]), CONVERT(bits_scalar, block[3])};
    Reduced u[2];
    EACH_PAIR u[pair] = reduced_uniform(radial[pair]);
    EACH_PAIR normal_pair(u[pair], angular[pair], normals + 2 * pair);
}
#endif
