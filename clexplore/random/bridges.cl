// The draws of a Sobol run. bridges.py lays out the table, and has the terms.
// A draw depends only on its number. What is held here merely saves the work of the draws after it.
typedef struct { uint entries, entries_start, bridges_start, directions_start; } Header;
typedef struct { uint depth, first_block; } Bridge;
// Those of all bridges follow the header. `size` is that of the block with the node's number.
typedef struct { scalar share, spread; uint dimension, size; } Node;

typedef struct {
    real draws[BRIDGES][8];                   // Those of each bridge's latest block.
    real halves[BRIDGES][2 + 2 * DEEPEST];    // The sums of the nodes on the way to it.
    Path path;
    word key[2];
    uint latest[BRIDGES];                     // Its entry without a place, or 0.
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
#define HEADER(table) ((global const Header *)(table))
#define OUT_OF_LINE static __attribute__((noinline))

INLINE SobolDraws start_sobol(private Bridging *own, ulong seed, global const uint *table, int digits, Path path)
{
    own->path = path, own->seed = seed, own->table = table, own->digits = min(digits, 32);
    word key[4];
    path_words(key, seed, (Path){0, path.scrambling}, 0, 5);
    own->key[0] = key[0], own->key[1] = key[1];
    for (int bridge = 0; bridge < BRIDGES; bridge++) own->latest[bridge] = 0;
    return (SobolDraws){start_draws(seed, path, 0, 0), own, table + HEADER(table)->entries_start, HEADER(table)->entries};
}

INLINE word sobol_coordinate(private const Bridging *own, uint dimension)
{
    global const uint *directions = own->table + HEADER(own->table)->directions_start + 32 * dimension;
    const word found = sobol_digits(directions, own->path.point, own->digits);
    return reversed_bits(scrambled(found, dimension, own->key[0], own->key[1]));
}

OUT_OF_LINE real sobol_uniform(private const Bridging *own, uint dimension) { return unit(sobol_coordinate(own, dimension)); }
OUT_OF_LINE real sobol_normal(private const Bridging *own, uint dimension) { return inverse_normal(sobol_coordinate(own, dimension)); }

INLINE real normal_of_node(private const Bridging *own, uint dimension, uint node)
{
    if (dimension) return inverse_normal(sobol_coordinate(own, dimension - 1));
    word words[4];
    real normals[4];
    path_words(words, own->seed, own->path, node, 6);
    box_muller(words, normals);
    return normals[0];
}

// Draws the nodes on the way to a block that were not on the way to the `earlier` one, which may be -1.
// The whole sum is the first half of node 0, so that a loop with one copy of the generators does all.
INLINE real sum_of_block(private const Bridging *own, Bridge bridge, private real *halves, int block, int earlier)
{
    int below = earlier < 0 ? bridge.depth + 1 : 31 - clz(block ^ earlier);
    real sum = earlier < 0 ? (real)0 : halves[2 * below + (block >> below & 1)];
    for (; below; below--) {
        const uint number = bridge.first_block + ((1 << bridge.depth | block) >> below);
        const Node node = ((global const Node *)(HEADER(own->table) + 1))[number];
        real first = node.share * sum;
        if (node.spread != 0) first += node.spread * normal_of_node(own, node.dimension, number);
        halves[2 * below - 2] = first, halves[2 * below - 1] = sum - first;
        sum = block >> (below - 1) & 1 ? sum - first : first;
    }
    return sum;
}

constant scalar reciprocals[9] = {0, 1, NUMBER(0.5), NUMBER(1.0) / 3, NUMBER(0.25), NUMBER(0.2), NUMBER(1.0) / 6, NUMBER(1.0) / 7, NUMBER(0.125)};

// Independent normals, all shifted alike so that they have the block's sum.
OUT_OF_LINE void draw_block(private Bridging *own, uint entry)
{
    const int number = entry >> 3 & 127, block = (entry >> 10) - 1;
    const Bridge bridge = ((global const Bridge *)(own->table + HEADER(own->table)->bridges_start))[number];
    const uint size = ((global const Node *)(HEADER(own->table) + 1))[bridge.first_block + block].size;
    real rest = sum_of_block(own, bridge, own->halves[number], block, (int)(own->latest[number] >> 7) - 1);
    real draws[8] = {0};
    own->latest[number] = entry >> 3;
    if (size > 1) {
        word words[8];
        path_words(words, own->seed, own->path, 2 * (bridge.first_block + block), 7);
        path_words(words + 4, own->seed, own->path, 2 * (bridge.first_block + block) + 1, 7);
        box_muller(words, draws);
        if (size > 4) box_muller(words + 4, draws + 4);
    }
#pragma unroll
    for (int at = 0; at < 8; at++) if (at < size) rest -= draws[at];
    rest *= reciprocals[size];
#pragma unroll
    for (int at = 0; at < 8; at++) own->draws[number][at] = draws[at] + rest;
}

INLINE uint sobol_entry(const SobolDraws *draws, int number)
{
    return (uint)number < draws->count ? draws->entries[number] : 0;
}

INLINE real draw_sobol_normal(SobolDraws *draws, int number)
{
    const uint entry = sobol_entry(draws, number), bridge = entry >> 3 & 127;
    if (entry < 1024) return entry ? sobol_normal(draws->bridging, entry - 1) : draw_normal(&draws->philox, number);
    if (draws->bridging->latest[bridge] != entry >> 3) draw_block(draws->bridging, entry);
    return draws->bridging->draws[bridge][entry & 7];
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
