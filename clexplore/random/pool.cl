// A stream dealt across the paths, as ORE deals it: draw d of path p is word d * paths + p.
typedef struct {
    global const uint *words;
    ulong paths;
    word mirror;
} Draws;

INLINE Draws start_draws(ulong seed, ulong path, global const uint *pool, ulong paths)
{
    return (Draws){pool + DRAWING(path), paths, MIRROR(path)};
}

#if WIDTH == 1
#define POOL_WORD(draws, number) (draws->words[number * draws->paths] ^ draws->mirror)
#elif ANTITHETIC
#define POOL_WORD(draws, number) (shuffle(JOIN(vload, WIDTH)(0, draws->words + number * draws->paths), DRAWING_LANES) ^ draws->mirror)
#else
#define POOL_WORD(draws, number) JOIN(vload, WIDTH)(0, draws->words + number * draws->paths)
#endif

// Acklam's polynomials would cancel too many digits in single, so a fast normal is only rounded to it.
INLINE real draw_normal(Draws *draws, int number)
{
    const real normal = inverse_normal(POOL_WORD(draws, number));
    return FAST ? to_real(CONVERT(float, normal)) : normal;
}

INLINE real draw_uniform(Draws *draws, int number) { return unit(POOL_WORD(draws, number)); }
#define draw_normal_at(draws, number, place) draw_normal(draws, number)
#define draw_uniform_at(draws, number, place) draw_uniform(draws, number)
