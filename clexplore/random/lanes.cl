// The generators work on a model's vectors of paths.
#define RNG_LANES(type) VECTOR(type)
#define RNG_CAST(type, x) CONVERT(type, x)
// A CPU multiplies the low halves of 64-bit lanes, so Philox's words stay in such lanes throughout.
#if IS_CPU
#define RNG_HELD ulong
#else
#define RNG_HELD uint
#endif

// In an antithetic run an odd path takes the words of the path before it, and mirrors the draws.
#if ANTITHETIC
#define DRAWING(path) ((path) & ~1UL)
#define DRAWING_LANES (LANE_NUMBERS & ~1u)
#define MIRROR(path) (-(((uint)(path) + LANE_NUMBERS) & 1u))
#else
#define DRAWING(path) (path)
#define DRAWING_LANES LANE_NUMBERS
#define MIRROR(path) (word)0
#endif

// A word w stands for the uniform (w + 1/2) / 2^32. In single it is kept below 1.
INLINE real unit(word w)
{
#if BITS == 64
    // The low 32 bits of a double of 2^20 are its fraction, so no conversion is needed.
    return AS(double)(CONVERT(ulong, w) | as_ulong(0x1p20)) - (0x1p20 - 0x1p-33);
#else
    const real u = (to_real(w) + 0.5f) * 0x1p-32f;
    return u < 0x1.fffffep-1f ? u : (real)0x1.fffffep-1f;
#endif
}
