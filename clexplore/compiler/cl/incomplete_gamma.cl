// The quantile x of a gamma distribution of shape a, as y = log x, which cannot underflow.
// P(a, x) is the share of the distribution below x, and Q = 1 - P.
#if WIDTH == 1
#define SOME(x) (x)
#else
#define SOME(x) any(x)
#endif
#if HAS_DOUBLE
#define LARGE_SHAPE 2000
#define LEAST_TERM 1e-17
#define SMALL_STEP 2e-6
#define TINY_SHAPE 1e-3
#else
#define LARGE_SHAPE 30
#define LEAST_TERM 1e-8f
#define SMALL_STEP 2e-3f
#define TINY_SHAPE 5e-2f
#endif

// A sum, and its derivative by the shape.
typedef struct { wide value, slope; } Sloped;

// P = x^a exp(-x) / gamma(a + 1) times this series (DLMF 8.7.1).
INLINE Sloped lower_series(wide a, wide x, bool with_slope)
{
    wide term = 1, harmonic = 0;
    Sloped sum = {1, 0};
    for (wide_scalar n = 1; SOME(term > LEAST_TERM * sum.value); n++) {
        const wide inverse = 1 / (a + n);
        term = term > LEAST_TERM * sum.value ? term * x * inverse : (wide)0;
        sum.value += term;
        if (with_slope) harmonic += inverse, sum.slope -= term * harmonic;
    }
    return sum;
}

// Q = x^a exp(-x) / gamma(a) times this continued fraction (DLMF 8.9.2), for the far tail.
INLINE Sloped upper_fraction(wide a, wide x)
{
    Sloped rest = {0, 0};
    for (wide_scalar n = 48; n >= 0; n--) {
        const wide inverse = 1 / (x + (2 * n + 1) - a - rest.value);
        const wide value = (n > 0 ? n * (n - a) : (wide)1) * inverse;
        rest = (Sloped){value, (value * (1 + rest.slope) - n) * inverse};
    }
    return rest;
}

// Cornish and Fisher's expansion about the normal quantile z, as x / a - 1.
INLINE Sloped large_shape_excess(wide a, wide z)
{
    const wide z2 = z * z, s = rsqrt(a), terms[7] = {
        z, (z2 - 1) / 3, z * (z2 - 7) / 36, (16 - z2 * (7 + 3 * z2)) / 810,
        z * (z2 * (256 + 9 * z2) - 433) / 38880, (1472 + z2 * (z2 * (12 * z2 - 243) - 923)) / 204120,
        z * (289717 + z2 * (289517 - z2 * (4353 + 3753 * z2))) / 146966400};
    Sloped sum = {0, 0};
#pragma unroll
    for (int k = 7; k; k--) sum = (Sloped){s * (sum.value + terms[k - 1]), s * (sum.slope + k * terms[k - 1])};
    return (Sloped){sum.value, sum.slope / (-2 * a)};
}

// log gamma(a + 1). Adding 1 would round away the digits of a tiny shape (DLMF 5.7.3).
INLINE wide log_factorial(wide a)
{
    const wide series = a * (WIDE(-0.5772156649015329) + a * (WIDE(0.8224670334241132)
        + a * (WIDE(-0.4006856343865314) + a * (WIDE(0.2705808084277845) - a * WIDE(0.2073855510286740)))));
    return a < TINY_SHAPE ? series : lgamma(a + 1);
}

// log(P gamma(a + 1) / x^a). For a tiny shape, the series above would lose it to rounding.
INLINE wide tiny_shape_factor(wide a, wide x)
{
    wide term = 1, sum = 0;
    for (wide_scalar n = 1; n <= 32; n++) term *= -x / n, sum += term / (a + n);
    return log1p(a * sum);
}

// Halley's method on log P, or on log Q where 1 - P would have too few digits. Both are concave in y.
// A lane stops when its own step is small, so its result does not depend on the others'.
INLINE Sloped small_shape_log(wide u, wide a, bool with_slope)
{
    const wide q = 1 - u, log_gamma = log_factorial(a), least = (log(u) + log_gamma) / a;
    const wide t = sqrt(-2 * log(fmin(u, q)));
    const wide z = copysign(t - (WIDE(2.30753) + WIDE(0.27061) * t) / (1 + t * (WIDE(0.99229) + WIDE(0.04481) * t)), u - q);
    const wide root = 1 - 1 / (9 * a) + z / (3 * sqrt(a)), rough = fmin(a * root * root * root, a + 7 * sqrt(a) + 23);
    const wide is_far = q < WIDE(1e-3) && q < a / 50 ? (wide)1 : (wide)0;
    const wide target = log(is_far > 0 ? q / a : u);
    wide y = fmax(least, log(fmax(rough, is_far))), moving = 1;
    for (int round = 0; round < 60 && SOME(moving > 0); round++) {
        const wide x = exp(y);
        wide sum = lower_series(a, is_far > 0 ? (wide)0 : x, false).value, rise = a / sum;
        if (SOME(is_far > 0)) {
            const wide fraction = upper_fraction(a, x).value;
            sum = is_far > 0 ? fraction : sum, rise = is_far > 0 ? -1 / fraction : rise;
        }
        wide factor = log(sum) - x;
        if (SOME(a < TINY_SHAPE)) factor = a < TINY_SHAPE && is_far == 0 ? tiny_shape_factor(a, x) : factor;
        const wide newton = (a * y - log_gamma + factor - target) / rise;
        const wide step = fmax(newton / clamp(1 - newton * (a - x - rise) / 2, (wide)0.5f, (wide)2), (wide)(-1));
        y -= moving > 0 ? step : (wide)0;
        moving = fabs(step) * (1 + fabs(a - x - rise)) > SMALL_STEP ? moving : (wide)0;
    }
    if (!with_slope) return (Sloped){y, 0};
    const wide x = exp(y), gap = y - wide_digamma(a + 1);
    const Sloped lower = lower_series(a, is_far > 0 ? (wide)0 : x, true);
    const wide slope = (lower.value * gap + lower.slope) / -a;
    if (!SOME(is_far > 0)) return (Sloped){y, slope};
    const Sloped upper = upper_fraction(a, x);
    return (Sloped){y, is_far > 0 ? upper.value * (gap + 1 / a) + upper.slope : slope};
}

static Sloped gamma_log_quantile(real uniform, real shape, bool with_slope)
{
    const flag is_sound = uniform > (real)0 && uniform < (real)1 && shape > (real)0 && is_finite(shape);
    const wide u = to_wide(is_sound ? uniform : (real)0.5f), a = to_wide(is_sound ? shape : (real)1);
    Sloped found = {0, 0};
    if (SOME(a < LARGE_SHAPE)) found = small_shape_log(u, a < LARGE_SHAPE ? a : (wide)1, with_slope);
    if (SOME(a >= LARGE_SHAPE)) {
        const Sloped excess = large_shape_excess(a, to_wide(normal_ppf(to_real(u))));
        found.value = a < LARGE_SHAPE ? found.value : log(a) + log1p(excess.value);
        found.slope = a < LARGE_SHAPE ? found.slope : 1 / a + excess.slope / (1 + excess.value);
    }
    // A shape of 0 gives 0, and any other that is not sound gives NaN.
    const wide other = to_wide(shape == (real)0 ? (real)(-INFINITY) : (real)NAN), keeps = to_wide(is_sound ? (real)1 : (real)0);
    return (Sloped){keeps > 0 ? found.value : other, keeps > 0 ? found.slope : exp(other)};
}

INLINE real gamma_ppf(real u, real shape) { return to_real(exp(gamma_log_quantile(u, shape, false).value)); }
INLINE real log_gamma_ppf(real u, real shape) { return to_real(gamma_log_quantile(u, shape, false).value); }
INLINE real log_gamma_slope(real u, real shape) { return to_real(gamma_log_quantile(u, shape, true).slope); }
