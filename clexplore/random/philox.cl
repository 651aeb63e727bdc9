// Philox-4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), on each lane of `word`.
INLINE void philox(word block[4], uint key_low, uint key_high)
{
#pragma unroll
    for (int round = 0; round < 10; round++) {
        const VECTOR(ulong) first = CONVERT(ulong, block[0]) * 0xD2511F53UL;
        const VECTOR(ulong) second = CONVERT(ulong, block[2]) * 0xCD9E8D57UL;
        block[0] = CONVERT(uint, second >> 32) ^ block[1] ^ key_low;
        block[1] = CONVERT(uint, second);
        block[2] = CONVERT(uint, first >> 32) ^ block[3] ^ key_high;
        block[3] = CONVERT(uint, first);
        key_low += 0x9E3779B9u, key_high += 0xBB67AE85u;
    }
}

// The words of draws 4 * number to 4 * number + 3. `path` is the first lane's, a multiple of WIDTH.
INLINE void path_words(word block[4], ulong seed, ulong path, uint number, uint stream)
{
    block[0] = number, block[1] = stream;
    block[2] = (uint)path + LANE_NUMBERS, block[3] = (uint)(path >> 32);
    philox(block, (uint)seed, (uint)(seed >> 32));
}
