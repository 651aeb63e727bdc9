// The slope of lgamma at a positive x: by recurrence up to 10, and the series there.
INLINE wide wide_digamma(wide x)
{
    wide found = 0;
    for (int step = 0; step < 10; step++) {
        found -= x < 10 ? 1 / x : (wide)0;
        x += x < 10 ? (wide)1 : (wide)0;
    }
    const wide z = 1 / (x * x);
    const wide series = z * (WIDE(1.0) / 12 - z * (WIDE(1.0) / 120 - z * (WIDE(1.0) / 252
        - z * (WIDE(1.0) / 240 - z * (WIDE(1.0) / 132 - z * (WIDE(691.0) / 32760 - z / 12))))));
    return found + (log(x) - WIDE(0.5) / x - series);
}

// Elsewhere, by reflection.
INLINE real digamma(real given)
{
    const real found = to_real(wide_digamma(to_wide(given <= (real)0 ? (real)1 - given : given)));
    const real reflected = found - NUMBER(3.141592653589793) / tanpi(given);
    const real at_pole = given == (real)0 ? (real)(-1) / given : (real)NAN;
    return given > (real)0 ? found : given == floor(given) ? at_pole : reflected;
}
