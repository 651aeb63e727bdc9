// Draws come four at a time, and the last four of each kind are held for the draws that follow.
typedef struct { real at[4]; } Four;
typedef struct {
    Four normals, uniforms;
    Path path;
    ulong seed;
    int normal_block, uniform_block;
} Draws;

// A copy of the generator at every statement that draws would make the build slow.
#if DRAW_STATEMENTS <= 8 && !IS_CPU && !defined(BRIDGES)
#define GENERATOR INLINE
#else
#define GENERATOR static __attribute__((noinline))
#endif

GENERATOR Four four_normals(ulong seed, Path path, int number)
{
    word block[4];
    Four four;
    path_words(block, seed, DRAWING(path), number, 0);
    box_muller(block, four.at);
#if ANTITHETIC
    const real sign = to_real(AS(int)(MIRROR(path)) | 1);
    four = (Four){{sign * four.at[0], sign * four.at[1], sign * four.at[2], sign * four.at[3]}};
#endif
    return four;
}

GENERATOR Four four_uniforms(ulong seed, Path path, int number)
{
    word block[4];
    path_words(block, seed, DRAWING(path), number, 1);
    const word flip = MIRROR(path);
    return (Four){{unit(block[0] ^ flip), unit(block[1] ^ flip), unit(block[2] ^ flip), unit(block[3] ^ flip)}};
}

INLINE Draws start_draws(ulong seed, Path path, global const uint *pool, ulong paths)
{
    Draws draws;
    draws.seed = seed, draws.path = path, draws.normal_block = draws.uniform_block = -1;
    return draws;
}

// The draws of a loop whose length differs by path. Their seed is two words of the parent's.
INLINE Draws substream(const Draws *parent, int ordinal)
{
    word block[4];
    path_words(block, parent->seed, (Path){0}, ordinal, 4);
    return start_draws(upsample(LANE(uint, block[1], 0), LANE(uint, block[0], 0)), parent->path, 0, 0);
}

// A CPU holds the four in memory, and a GPU in registers, which cannot be indexed.
#if IS_CPU
#define PICK(four, number) four.at[(number) & 3]
#else
#define PICK(four, number) ((number) & 2 ? (number) & 1 ? four.at[3] : four.at[2] : (number) & 1 ? four.at[1] : four.at[0])
#endif

// `draw_normal_at` is for a draw whose place among the four is known, where 0 means a new four.
#define DRAW_FUNCTIONS(kind) \
    INLINE real draw_##kind##_if(Draws *draws, int number, int place, bool is_new) \
    { \
        if (is_new) draws->kind##s = four_##kind##s(draws->seed, draws->path, draws->kind##_block = number >> 2); \
        return PICK(draws->kind##s, place); \
    } \
    INLINE real draw_##kind##_at(Draws *draws, int number, int place) \
    { \
        return draw_##kind##_if(draws, number, place, !place); \
    } \
    INLINE real draw_##kind(Draws *draws, int number) \
    { \
        return draw_##kind##_if(draws, number, number & 3, draws->kind##_block != number >> 2); \
    }

DRAW_FUNCTIONS(normal)
DRAW_FUNCTIONS(uniform)
