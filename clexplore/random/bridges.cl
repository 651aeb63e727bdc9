// The draws of a Sobol run. bridges.py lays out the table, and has the terms.
// A draw depends only on its number. What is held here merely saves the work of the draws after it.
typedef struct { uint length, depth, first_block, dimensions[32]; } Bridge;

typedef struct {
    real draws[BRIDGES][8], shifts[BRIDGES];  // Of each bridge's latest block.
    real sums[BRIDGES][1 + DEEPEST];          // Its whole sum, and each first half on the way to that block.
    Path path;
    word key[2];
    uint latest[BRIDGES];                     // The block's entry without a place, or 0.
    ulong seed;
    global const uint *table;
    int digits;
} Bridging;

// The draws of a loop whose length differs by path have no entries.
typedef struct {
    Draws philox;
    private Bridging *bridging;
    global const uint *entries;
    uint count;
} SobolDraws;

#define DRAW_MEMORY Bridging draw_memory;
#define DRAW_SETTINGS &draw_memory, job.seed, pool, 64 - clz(job.all_paths / job.scramblings), \
    sobol_path(job.first_path + column * WIDTH, job.all_paths, job.scramblings, job.first_scrambling)
#define BRIDGE_AT(table, number) ((global const Bridge *)(table + 2 + table[0]) + (number))
#define OUT_OF_LINE static __attribute__((noinline))

INLINE SobolDraws start_sobol(private Bridging *own, ulong seed, global const uint *table, int digits, Path path)
{
    own->path = path, own->seed = seed, own->table = table, own->digits = min(digits, 32);
    word key[4];
    path_words(key, seed, (Path){0, path.scrambling}, 0, 5);
    own->key[0] = key[0], own->key[1] = key[1];
    for (int bridge = 0; bridge < BRIDGES; bridge++) own->latest[bridge] = 0;
    return (SobolDraws){start_draws(seed, path, 0, 0), own, table + 2, table[0]};
}

INLINE word sobol_coordinate(private const Bridging *own, uint dimension)
{
    global const uint *directions = (global const uint *)BRIDGE_AT(own->table, own->table[1]) + 32 * dimension;
    const word found = sobol_digits(directions, own->path.point, own->digits);
    return reversed_bits(scrambled(found, dimension, own->key[0], own->key[1]));
}

OUT_OF_LINE real sobol_uniform(private const Bridging *own, uint dimension) { return unit(sobol_coordinate(own, dimension)); }

OUT_OF_LINE real sobol_normal(private const Bridging *own, uint dimension)
{
    return inverse_normal(sobol_coordinate(own, dimension));
}

INLINE real normal_of_node(private const Bridging *own, global const Bridge *bridge, uint node)
{
    if (node < 32 && bridge->dimensions[node]) return sobol_normal(own, bridge->dimensions[node] - 1);
    word words[4];
    real normals[4];
    path_words(words, own->seed, own->path, bridge->first_block + node, 6);
    box_muller(words, normals);
    return normals[0];
}

#define EDGE(bridge, part, level) (uint)((ulong)(part) * bridge->length >> (level))

// Draws the nodes on the way to a block that were not on the way to the `earlier` one, which may be -1.
// Level -1 is the whole sum. It shares the loop because PoCL copies the generators to every call.
INLINE real sum_of_block(private const Bridging *own, global const Bridge *bridge, private real *sums, int block, int earlier)
{
    real sum = 0;
    for (int level = -1, below = bridge->depth + 1; below; level++, below--) {
        const int part = block >> below;
        if (part != earlier >> below) {
            const uint start = EDGE(bridge, 2 * part, level + 1), first = EDGE(bridge, 2 * part + 1, level + 1) - start;
            const scalar size = EDGE(bridge, 2 * part + 2, level + 1) - start, share = first / size;
            const scalar spread = sqrt(level < 0 ? first : share * (size - first));
            sums[level + 1] = first ? share * sum + spread * normal_of_node(own, bridge, (1 << (level + 1) >> 1) + part) : (real)0;
        }
        sum = block >> (below - 1) & 1 ? sum - sums[level + 1] : sums[level + 1];
    }
    return sum;
}

// Independent normals, and the shift that gives them the block's sum.
OUT_OF_LINE void draw_block(private Bridging *own, uint entry)
{
    const int number = entry >> 3 & 127, block = (entry >> 10) - 1;
    global const Bridge *bridge = BRIDGE_AT(own->table, number);
    const int size = EDGE(bridge, block + 1, bridge->depth) - EDGE(bridge, block, bridge->depth);
    private real *draws = own->draws[number];
    const real wanted = sum_of_block(own, bridge, own->sums[number], block, (int)(own->latest[number] >> 7) - 1);
    own->latest[number] = entry >> 3;
    draws[0] = 0;
    if (size > 1) {
        word words[8];
        path_words(words, own->seed, own->path, 2 * (bridge->first_block + block), 7);
        path_words(words + 4, own->seed, own->path, 2 * (bridge->first_block + block) + 1, 7);
        box_muller(words, draws);
        if (size > 4) box_muller(words + 4, draws + 4);
    }
    real sum = 0;
    for (int at = 0; at < size; at++) sum += draws[at];
    own->shifts[number] = (wanted - sum) * (1 / (scalar)size);
}

INLINE uint sobol_entry(const SobolDraws *draws, int number)
{
    return (uint)number < draws->count ? draws->entries[number] : 0;
}

INLINE real draw_sobol_normal(SobolDraws *draws, int number)
{
    const uint entry = sobol_entry(draws, number), bridge = entry >> 3 & 127;
    if (!entry) return draw_normal(&draws->philox, number);
    if (entry < 1024) return sobol_normal(draws->bridging, entry - 1);
    if (draws->bridging->latest[bridge] != entry >> 3) draw_block(draws->bridging, entry);
    return draws->bridging->draws[bridge][entry & 7] + draws->bridging->shifts[bridge];
}

// A loop that ends early leaves the numbers of its normals to the draws after it.
INLINE real draw_sobol_uniform(SobolDraws *draws, int number)
{
    const uint entry = sobol_entry(draws, number);
    return entry && entry < 1024 ? sobol_uniform(draws->bridging, entry - 1) : draw_uniform(&draws->philox, number);
}

INLINE SobolDraws sobol_substream(const SobolDraws *parent, int ordinal)
{
    return (SobolDraws){substream(&parent->philox, ordinal), parent->bridging, parent->entries, 0};
}

#define Draws SobolDraws
#define start_draws start_sobol
#define substream sobol_substream
#define draw_normal draw_sobol_normal
#define draw_uniform draw_sobol_uniform
#define draw_normal_at(draws, number, place) draw_normal(draws, number)
#define draw_uniform_at(draws, number, place) draw_uniform(draws, number)
