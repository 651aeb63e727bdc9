// Python's % and //: the remainder has the sign of the divisor, and the two are consistent.
INLINE flag overshoots(real left_over, real b)
{
    return left_over != (real)0 && (left_over < (real)0) != (b < (real)0);
}

INLINE real floor_remainder(real a, real b)
{
    const real left_over = fmod(a, b);
    return overshoots(left_over, b) ? left_over + b : left_over == (real)0 ? copysign((real)0, b) : left_over;
}

INLINE real floor_divide(real a, real b)
{
    const real left_over = fmod(a, b), quotient = rint((a - left_over) / b);
    const real found = overshoots(left_over, b) ? quotient - (real)1 : quotient;
    return b == (real)0 ? a / b : found == (real)0 ? copysign((real)0, a / b) : found;
}
