// P(N <= count) by Temme's uniform expansion of the incomplete gamma function (DLMF 8.12).
// Above a rate of 80 its error is smaller than the 2^-32 between two uniform draws.
static wide_scalar poisson_cdf(wide_scalar count, wide_scalar rate)
{
    const wide_scalar a = count + 1, excess = (rate - a) / a;
    const wide_scalar eta = copysign(sqrt(fmax(2 * (excess - log1p(excess)), (wide_scalar)0)), excess);
    const wide_scalar c0 = WIDE(-1.0) / 3 + eta * (WIDE(1.0) / 12 + eta * (WIDE(-2.0) / 135
        + eta * (WIDE(1.0) / 864 + eta * (WIDE(1.0) / 2835 + eta * (WIDE(-139.0) / 777600 + eta / 25515)))));
    const wide_scalar c1 = WIDE(-1.0) / 540 + eta * (WIDE(-1.0) / 288 + eta * (WIDE(1.0) / 378
        + eta * WIDE(-77.0) / 77760));
    const wide_scalar c2 = WIDE(25.0) / 6048 + eta * WIDE(-139.0) / 51840;
    const wide_scalar z = eta * sqrt(a / 2);
    return erfc(z) / 2 + exp(-z * z) * rsqrt(WIDE(6.283185307179586) * a) * (c0 + (c1 + c2 / a) / a);
}

// The smallest count whose distribution function reaches `uniform`, for a rate above 80.
static scalar poisson_count(wide_scalar uniform, wide_scalar rate)
{
    if (!(rate >= 0 && rate <= WIDE(1e9))) return NAN;
    int below = rate - 7 * sqrt(rate), reaches = rate + 8 * sqrt(rate);
    while (reaches - below > 1) {
        const int middle = below + (reaches - below) / 2;
        if (poisson_cdf(middle, rate) < uniform) below = middle; else reaches = middle;
    }
    return reaches;
}

#if WIDTH == 1
#define ANY(x) (x)
#else
#define ANY(x) any(x)
#endif

// Up to a rate of 80, all lanes add up their terms together.
INLINE real poisson(real uniform, real rate)
{
    const flag is_small = rate >= (real)0 && rate <= (real)80;
    const wide u = to_wide(uniform), mean = to_wide(is_small ? rate : (real)0);
    wide term = exp(-mean), total = term, found = 0;
    for (wide_scalar count = 1; ANY(total < u && total + term > total); count++) {
        found = total < u && total + term > total ? (wide)count : found;
        total += term *= mean / count;
    }
    real count = to_real(found);
    if (ANY(!is_small)) {
#pragma unroll 1
        FOR_EACH_LANE if (!LANE(integer_scalar, is_small, lane))
            LANE(scalar, count, lane) = poisson_count(LANE(scalar, uniform, lane), LANE(scalar, rate, lane));
    }
    return count;
}
