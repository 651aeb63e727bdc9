INLINE real normal_cdf(real x) { return NUMBER(0.5) * erfc(x * NUMBER(-0.7071067811865476)); }

INLINE real normal_pdf(real x) { return exp(NUMBER(-0.5) * x * x) * NUMBER(0.3989422804014327); }

// Abramowitz and Stegun 26.2.23, good to 4.5e-4, then Halley's method on the lower tail.
static real normal_ppf(real p)
{
    const wide tail = to_wide(p < NUMBER(0.5) ? p : (real)1 - p), t = sqrt(-2 * log(tail));
    wide x = (WIDE(2.515517) + t * (WIDE(0.802853) + t * WIDE(0.010328)))
        / (1 + t * (WIDE(1.432788) + t * (WIDE(0.189269) + t * WIDE(0.001308)))) - t;
    for (int round = 0; round < 2; round++) {
        // Near the middle, erf keeps the digits that 0.5 - erfc would lose.
        const wide z = x * WIDE(-0.7071067811865476);
        const wide excess = tail > WIDE(0.25) ? (WIDE(0.5) - tail) - WIDE(0.5) * erf(z)
                                              : WIDE(0.5) * erfc(z) - tail;
        const wide root = exp(WIDE(0.25) * x * x), step = excess * root * root * WIDE(2.5066282746310002);
        x -= step / (1 + WIDE(0.5) * x * step);
    }
    const real lower = p == (real)0 || p == (real)1 ? (real)(-INFINITY) : to_real(x);
    return p == NUMBER(0.5) ? (real)0 : p < NUMBER(0.5) ? lower : -lower;
}
