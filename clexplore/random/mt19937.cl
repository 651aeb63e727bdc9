// MT19937 (Matsumoto and Nishimura, 1998) in one work group. A new word needs words 227 or more
// places back, so a twist of all 624 is three steps, each of which the work items share.
#define SHARED_LOOP(index, from, to) for (int index = (from) + get_local_id(0); index < (to); index += GROUP)
#if GROUP > 1
#define SYNCHRONISE barrier(CLK_LOCAL_MEM_FENCE)
#else
#define SYNCHRONISE
#endif

static inline uint twisted(uint high, uint low, uint far)
{
    const uint joined = (high & 0x80000000u) | (low & 0x7FFFFFFFu);
    return far ^ joined >> 1 ^ (-(joined & 1) & 0x9908B0DFu);
}

static inline uint tempered(uint y)
{
    y ^= y >> 11;
    y ^= y << 7 & 0x9D2C5680u;
    y ^= y << 15 & 0xEFC60000u;
    return y ^ y >> 18;
}

// `used` of the words in `state` have been given out already.
kernel void fill(global uint *words, global uint *state, int used, long count)
{
    local uint x[2 * 624];
    SHARED_LOOP(at, 0, 624) x[at] = state[at];
    for (long start = -used;; start += 624) {
        SYNCHRONISE;
        const int from = max(-start, 0L), to = min(count - start, 624L);
        SHARED_LOOP(at, from, to) words[start + at] = tempered(x[at]);
        if (start + 624 >= count) break;
        SHARED_LOOP(at, 0, 227) x[624 + at] = twisted(x[at], x[at + 1], x[at + 397]);
        SYNCHRONISE;
        SHARED_LOOP(at, 227, 454) x[624 + at] = twisted(x[at], x[at + 1], x[at + 397]);
        SYNCHRONISE;
        SHARED_LOOP(at, 454, 624) x[624 + at] = twisted(x[at], x[at + 1], x[at + 397]);
        SYNCHRONISE;
        SHARED_LOOP(at, 0, 624) x[at] = x[624 + at];
    }
    SHARED_LOOP(at, 0, 624) state[at] = x[at];
}
