// How fast a quantile x of a non-central chi-square moves with the non-centrality. It is a ratio of
// Bessel functions, and Perron's continued fraction for that converges quickly everywhere.
static real non_central_slope(real x, real df, real nonc)
{
    const real z = sqrt(x) * sqrt(nonc);
    real rest = 0;
    for (scalar k = BITS == 64 ? 48 : 24; k > 0; k--) rest = (df + (2 * k - 1)) * z / (df + k + 2 * z - rest);
    return df > (real)0 ? x / (df + fabs(z - rest)) : (real)NAN;
}
