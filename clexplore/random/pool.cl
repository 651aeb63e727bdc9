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

INLINE word pool_word(const Draws *draws, int number)
{
#if WIDTH == 1
    const word found = draws->words[number * draws->paths];
#else
    word found = JOIN(vload, WIDTH)(0, draws->words + number * draws->paths);
    if (ANTITHETIC) found.odd = found.even;
#endif
    return found ^ draws->mirror;
}

// Acklam's polynomials would cancel too many digits in single, so a fast normal is only rounded to it.
INLINE real draw_normal(Draws *draws, int number)
{
    const real normal = inverse_normal(pool_word(draws, number));
    return FAST ? to_real(CONVERT(float, normal)) : normal;
}

INLINE real draw_uniform(Draws *draws, int number) { return unit(pool_word(draws, number)); }
#define draw_normal_at(draws, number, place) draw_normal(draws, number)
#define draw_uniform_at(draws, number, place) draw_uniform(draws, number)
