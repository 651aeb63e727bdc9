// OpenCL lets log10 be three units off, and floor(log10(1000)) must be 3.
INLINE real decimal_log(real x)
{
    const real found = log10(x), whole = rint(found);
    real power = 1;
    for (int left = BITS == 64 ? 22 : 10; left; left--) power *= fabs(whole) >= left ? (real)10 : (real)1;
    return x == (whole < 0 ? 1 / power : power) ? whole : found;
}

// NVIDIA's log2 of 8 is a little under 3.
INLINE real binary_log(real x)
{
    const real found = log2(x), whole = rint(found);
    return x == exp2(whole) ? whole : found;
}

// As frexp gives it.
INLINE real binary_exponent(real x) { return x != (real)0 && is_finite(x) ? logb(x) + 1 : (real)0; }
