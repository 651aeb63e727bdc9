// Threefry-2x32 (Salmon, Moraes, Dror and Shaw, 2011). It turns a counter into two words in place.
// A hand-written kernel gets it with #include <clexplore/random/threefry.cl>. 20 rounds are usual.
#ifndef CLEXPLORE_THREEFRY
#define CLEXPLORE_THREEFRY
#ifdef RNG_LANES
#define THREEFRY_WORD RNG_LANES(uint)
#else
#define THREEFRY_WORD uint
#endif

// The function is a macro's, because a model needs it for single words and for vectors of them.
#define THREEFRY_FUNCTION(name, type) \
    static inline __attribute__((always_inline)) void name(type *block, uint key_low, uint key_high, int rounds) \
    { \
        const uint keys[3] = {key_low, key_high, key_low ^ key_high ^ 0x1BD11BDAu}; \
        const int turns[8] = {13, 15, 26, 6, 17, 29, 16, 24}; \
        type a = block[0] + key_low, b = block[1] + key_high; \
        _Pragma("unroll") for (int round = 1; round <= 32; round++) { \
            if (round > rounds) break; \
            a += b; \
            b = (b << turns[(round - 1) % 8] | b >> (32 - turns[(round - 1) % 8])) ^ a; \
            if (round % 4 == 0) a += keys[round / 4 % 3], b += keys[(round / 4 + 1) % 3] + round / 4; \
        } \
        block[0] = a, block[1] = b; \
    }

THREEFRY_FUNCTION(threefry, THREEFRY_WORD)
#endif
