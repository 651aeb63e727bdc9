// QuantLib's close_enough, except that nothing finite is close to infinity.
INLINE flag is_close(real x, real y, real tolerance)
{
    const real distance = fabs(x - y), larger = fabs(x) > fabs(y) ? fabs(x) : fabs(y);
    const flag near = x == (real)0 || y == (real)0 ? distance < tolerance * tolerance : distance <= tolerance * larger;
    return x == y || (near && is_finite(distance));
}
