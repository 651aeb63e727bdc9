THREEFRY_FUNCTION(threefry_key, uint)
typedef ulong Path;

// The words of draws 4 * number to 4 * number + 3. The counter has no room for the high word of the
// path or for the stream, so they go into a key that is derived from the seed.
INLINE void path_words(word block[4], ulong seed, ulong path, uint number, uint stream)
{
    uint key[2] = {(uint)(path >> 32), stream};
    threefry_key(key, (uint)seed, (uint)(seed >> 32), RNG_ROUNDS);
    block[0] = block[2] = (uint)path + DRAWING_LANES;
    block[1] = 2 * number, block[3] = 2 * number + 1;
    threefry(block, key[0], key[1], RNG_ROUNDS);
    threefry(block + 2, key[0], key[1], RNG_ROUNDS);
}
