// The generators work on a model's vectors of paths.
#define RNG_LANES(type) VECTOR(type)
#define RNG_CAST(type, x) CONVERT(type, x)
// A CPU multiplies the low halves of 64-bit lanes, so Philox's words stay in such lanes throughout.
#if IS_CPU
#define RNG_HELD ulong
#else
#define RNG_HELD uint
#endif

// A word w stands for the uniform (w + 1/2) / 2^32. In single it is kept below 1.
INLINE real unit(word w)
{
    const real u = (to_real(w) + NUMBER(0.5)) * NUMBER(0x1p-32);
    return BITS == 64 ? u : u < NUMBER(0x1.fffffep-1) ? u : (real)NUMBER(0x1.fffffep-1);
}
