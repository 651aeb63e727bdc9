// Philox-4x32 (Salmon, Moraes, Dror and Shaw, 2011). It turns a counter into four words in place.
// A hand-written kernel gets it with #include <clexplore/random/philox.cl>.
#ifndef CLEXPLORE_PHILOX
#define CLEXPLORE_PHILOX
#ifndef RNG_LANES  // A model's kernels define these for their vectors of paths.
#define RNG_LANES(type) type
#define RNG_CAST(type, x) ((type)(x))
#define RNG_HELD uint
#endif

// Where a lane is wider than a word, its upper half means nothing.
static inline __attribute__((always_inline)) RNG_LANES(ulong) philox_product(RNG_LANES(RNG_HELD) x, uint factor)
{
#ifdef __NV_CL_C_VERSION
    // From the plain form NVIDIA's compiler adds a 0 to every upper half.
    ulong product;
    asm("mul.wide.u32 %0, %1, %2;" : "=l"(product) : "r"(x), "r"(factor));
    return product;
#else
    return (RNG_CAST(ulong, x) & 0xFFFFFFFFUL) * (ulong)factor;
#endif
}

static inline __attribute__((always_inline)) void philox_rounds(
    RNG_LANES(RNG_HELD) *block, uint key_low, uint key_high, int rounds)
{
    RNG_LANES(RNG_HELD) a = block[0], b = block[1], c = block[2], d = block[3];
#pragma unroll
    for (int round = 0; round < rounds; round++) {
        const RNG_LANES(ulong) first = philox_product(a, 0xD2511F53u), second = philox_product(c, 0xCD9E8D57u);
        a = RNG_CAST(RNG_HELD, second >> 32) ^ (b ^ (RNG_HELD)key_low), b = RNG_CAST(RNG_HELD, second);
        c = RNG_CAST(RNG_HELD, first >> 32) ^ (d ^ (RNG_HELD)key_high), d = RNG_CAST(RNG_HELD, first);
        key_low += 0x9E3779B9u, key_high += 0xBB67AE85u;
    }
    block[0] = a, block[1] = b, block[2] = c, block[3] = d;
}

static inline __attribute__((always_inline)) void philox(RNG_LANES(RNG_HELD) *block, uint key_low, uint key_high)
{
    philox_rounds(block, key_low, key_high, 10);
}
#endif
