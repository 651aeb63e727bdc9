// Philox-4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), on each lane of `word`.
INLINE void philox(word block[4], uint key_low, uint key_high)
{
    // A CPU multiplies the low halves of 64-bit lanes, so the words stay in such lanes throughout.
#if IS_CPU
#define HELD ulong
#else
#define HELD uint
#endif
    VECTOR(HELD) a = CONVERT(HELD, block[0]), b = CONVERT(HELD, block[1]);
    VECTOR(HELD) c = CONVERT(HELD, block[2]), d = CONVERT(HELD, block[3]);
#pragma unroll
    for (int round = 0; round < 10; round++) {
        const VECTOR(ulong) first = (CONVERT(ulong, a) & 0xFFFFFFFFUL) * 0xD2511F53UL;
        const VECTOR(ulong) second = (CONVERT(ulong, c) & 0xFFFFFFFFUL) * 0xCD9E8D57UL;
        a = CONVERT(HELD, second >> 32) ^ (b ^ (HELD)key_low), b = CONVERT(HELD, second);
        c = CONVERT(HELD, first >> 32) ^ (d ^ (HELD)key_high), d = CONVERT(HELD, first);
        key_low += 0x9E3779B9u, key_high += 0xBB67AE85u;
    }
    block[0] = CONVERT(uint, a), block[1] = CONVERT(uint, b);
    block[2] = CONVERT(uint, c), block[3] = CONVERT(uint, d);
}

// The words of draws 4 * number to 4 * number + 3. `path` is the first lane's, a multiple of WIDTH.
INLINE void path_words(word block[4], ulong seed, ulong path, uint number, uint stream)
{
    block[0] = number, block[1] = stream;
    block[2] = (uint)path + LANE_NUMBERS, block[3] = (uint)(path >> 32);
    philox(block, (uint)seed, (uint)(seed >> 32));
}
