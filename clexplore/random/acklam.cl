// A word's normal as ORE and QuantLib have it: Acklam's rational inverse, good to 1.2e-9.
// These give the lower half, of q = u - 1/2 and r = q * q, or in the tail of z = sqrt(-2 log u).
#define TAIL_ENDS WIDE(0.02425)
#define CENTRE_TOP(q, r) ((((((WIDE(-3.969683028665376e+01) * r + WIDE(2.209460984245205e+02)) * r \
    - WIDE(2.759285104469687e+02)) * r + WIDE(1.383577518672690e+02)) * r \
    - WIDE(3.066479806614716e+01)) * r + WIDE(2.506628277459239e+00)) * q)
#define CENTRE_BOTTOM(r) (((((WIDE(-5.447609879822406e+01) * r + WIDE(1.615858368580409e+02)) * r \
    - WIDE(1.556989798598866e+02)) * r + WIDE(6.680131188771972e+01)) * r \
    - WIDE(1.328068155288572e+01)) * r + 1)
#define TAIL_TOP(z) (((((WIDE(-7.784894002430293e-03) * z - WIDE(3.223964580411365e-01)) * z \
    - WIDE(2.400758277161838e+00)) * z - WIDE(2.549732539343734e+00)) * z \
    + WIDE(4.374664141464968e+00)) * z + WIDE(2.938163982698783e+00))
#define TAIL_BOTTOM(z) ((((WIDE(7.784695709041462e-03) * z + WIDE(3.224671290700398e-01)) * z \
    + WIDE(2.445134137142996e+00)) * z + WIDE(3.754408661907416e+00)) * z + 1)

// The distance from the nearer end comes from the word itself, so no word rounds to 0 or 1.
INLINE real inverse_normal(word w)
{
    const word mirror = AS(uint)(AS(int)(w) >> 31);
    wide tail = (to_wide(AS(int)(w ^ mirror)) + WIDE(0.5)) * WIDE(0x1p-32);
    const wide q = tail - WIDE(0.5), r = q * q;
#if defined(BRIDGES) && defined(VARIATE_BITS)
    // Evenly spread points put a lane of most vectors and warps in a tail. Its z is Box-Muller's radius.
    const wide z = to_wide(radius(reduced_uniform(CONVERT(bits_scalar, w ^ mirror))));
    const wide lower = (tail < TAIL_ENDS ? TAIL_TOP(z) : CENTRE_TOP(q, r)) / (tail < TAIL_ENDS ? TAIL_BOTTOM(z) : CENTRE_BOTTOM(r));
#else
    // One lane in twenty is in a tail, so those are done one by one.
    wide lower = CENTRE_TOP(q, r) / CENTRE_BOTTOM(r);
    if (WIDTH == 1 || any(tail < TAIL_ENDS)) FOR_EACH_LANE if (LANE(wide_scalar, tail, lane) < TAIL_ENDS) {
        const wide_scalar z = sqrt(-2 * log(LANE(wide_scalar, tail, lane)));
        LANE(wide_scalar, lower, lane) = TAIL_TOP(z) / TAIL_BOTTOM(z);
    }
#endif
    return to_real(lower) * to_real(AS(int)(mirror) | 1);
}
