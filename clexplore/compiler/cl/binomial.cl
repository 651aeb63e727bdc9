// The smallest count whose distribution function reaches `uniform`, for a chance of at most 1/2.
// The search starts seven standard deviations below the mean, where no uniform can end.
static wide_scalar binomial_count(wide_scalar uniform, wide_scalar trials, wide_scalar chance)
{
    const wide_scalar odds = chance / (1 - chance), mean = trials * chance;
    const wide_scalar reach = 7 * sqrt(mean * (1 - chance)) + 10;
    const int first = mean > reach ? mean - reach : 0, last = fmin(mean + reach + 10, trials);
    wide_scalar term = 1, total = 1;
    if (first) {
        // The terms' own sum scales them, which loses no digits to the logarithm of a factorial.
        for (int count = first; count < last; count++) total += term *= odds * (trials - count) / (count + 1);
        term = 1 / total;
    } else {
        term = exp(trials * log1p(-chance));
    }
    int count = first;
    for (total = term; total < uniform && count < last; count++) total += term *= odds * (trials - count) / (count + 1);
    return count;
}

INLINE real binomial(real uniform, real trials, real chance)
{
    real count;
#pragma unroll 1
    FOR_EACH_LANE {
        const wide_scalar u = LANE(scalar, uniform, lane), n = LANE(scalar, trials, lane), p = LANE(scalar, chance, lane);
        const bool valid = n >= 0 && n <= WIDE(1e9) && n == floor(n) && p >= 0 && p <= 1, turned = p > WIDE(0.5);
        const wide_scalar found = valid ? binomial_count(turned ? 1 - u : u, n, turned ? 1 - p : p) : NAN;
        LANE(scalar, count, lane) = turned ? n - found : found;
    }
    return count;
}
