typedef ulong Path;

// The words of draws 4 * number to 4 * number + 3. `path` is the first lane's, a multiple of WIDTH.
INLINE void path_words(word block[4], ulong seed, ulong path, uint number, uint stream)
{
    VECTOR(RNG_HELD) held[4];
    held[0] = (RNG_HELD)number, held[1] = (RNG_HELD)stream;
    held[2] = (RNG_HELD)path + CONVERT(RNG_HELD, DRAWING_LANES), held[3] = (RNG_HELD)(path >> 32);
    philox_rounds(held, (uint)seed, (uint)(seed >> 32), RNG_ROUNDS);
    block[0] = CONVERT(uint, held[0]), block[1] = CONVERT(uint, held[1]);
    block[2] = CONVERT(uint, held[2]), block[3] = CONVERT(uint, held[3]);
}
