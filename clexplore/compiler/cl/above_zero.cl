INLINE real above_zero(real x, real at_zero) { return x > (real)0 ? x : x == (real)0 ? at_zero : (real)NAN; }
