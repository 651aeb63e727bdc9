// A gap that is NaN gives 0, as its comparison is false.
INLINE real ramp(real gap, real slope) {
    return smaller(larger((real)0, gap * slope + (real)0.5f), (real)1);
}

INLINE real blend(real share, real a, real b) {
    return share >= (real)1 ? a : share > (real)0 ? b + share * (a - b) : b;
}
