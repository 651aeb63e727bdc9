// A path of a Sobol run is a point of one of its scramblings. Philox counts by the two.
typedef struct { word point, scrambling; } Path;

INLINE void path_words(word block[4], ulong seed, Path path, uint number, uint stream)
{
    VECTOR(RNG_HELD) held[4];
    held[0] = (RNG_HELD)number, held[1] = (RNG_HELD)stream;
    held[2] = CONVERT(RNG_HELD, path.point), held[3] = CONVERT(RNG_HELD, path.scrambling);
    philox(held, (uint)seed, (uint)(seed >> 32));
    block[0] = CONVERT(uint, held[0]), block[1] = CONVERT(uint, held[1]);
    block[2] = CONVERT(uint, held[2]), block[3] = CONVERT(uint, held[3]);
}

// Scrambling k starts at path k * paths / scramblings.
INLINE Path sobol_path(ulong first, ulong paths, uint scramblings, uint first_scrambling)
{
    ulong scrambling = ((first + 1) * scramblings - 1) / paths;
    Path path = {(uint)(first - scrambling * paths / scramblings) + LANE_NUMBERS, (uint)scrambling + first_scrambling};
    if (WIDTH > 1 && (first + WIDTH) * scramblings > (scrambling + 1) * paths) FOR_EACH_LANE {
        scrambling = ((first + lane + 1) * scramblings - 1) / paths;
        LANE(uint, path.point, lane) = first + lane - scrambling * paths / scramblings;
        LANE(uint, path.scrambling, lane) = scrambling + first_scrambling;
    }
    return path;
}
