// The sums of a regression's normal equations over a block of paths, by one work group.
// They are sums of the residual, so making and solving them again refines a fit.
#define COLUMNS (TERMS + !CENTRED + 1)  // 1, the other terms, the regressand.
#define FIRST_TERM (!CENTRED)
#define REGRESSAND (COLUMNS - 1)
#define CHUNK ((MOMENTS + CHUNKS - 1) / CHUNKS)

// A regression's row of the table: where its record and report start, then the slots that it reads.
#define RECORD 0
#define REPORT 1
#define REGRESSAND_SLOT 2
#define FILTER_SLOT 3
#define REGRESSOR_SLOTS 4
#define ROW_SIZE (REGRESSOR_SLOTS + REGRESSORS)

// A record. A block that has a centre of its own has only the head of one.
#define CENTRES 0
#define SCALES REGRESSORS
#define COEFFICIENTS (2 * REGRESSORS)
#define HEAD (COEFFICIENTS + 1)

// A report.
#define RANK 0
#define RESIDUAL_SQUARES 1
#define TOTAL_SQUARES 2
#define SUMS 3

// What a regression reads. `stride` is the length of a slot of state, in paths.
#define DATA_PARAMETERS global const int *row, global const scalar *state, ulong stride, ulong paths
#define DATA row, state, stride, paths
#define SLOT(type, entry) ((global const type *)(state + row[entry] * stride))

// The sums must fit the registers, so their vectors are shorter than the model's.
#if SUM_WIDTH == 1
#define LANES(type) type
#define LANE_OFFSETS 0L
#else
#define LANES(type) JOIN(type, SUM_WIDTH)
#define LANE_OFFSETS CAST(long, JOIN(vload, SUM_WIDTH)(0, lane_numbers))
#endif
#if SUM_WIDTH > 1 && defined(__clang__)
#define CAST(type, x) __builtin_convertvector(x, LANES(type))
#else
#define CAST(type, x) JOIN(convert_, LANES(type))(x)
#endif
#define DOUBLES LANES(double)

constant short parents[] = PARENTS, factors[] = FACTORS;
#if UNROLLED
#define UNROLL _Pragma("unroll")
#else
#define UNROLL
#endif

// Weighted values, as deviations from the first. That makes the centre of a constant exact, so all
// blocks and shards agree on it.
typedef struct { double weight, first, sum, spread; } Sample;

INLINE void add_to_sample(Sample *sample, double value, double weight)
{
    if (CENTRED && !sample->weight) sample->first = value;
    sample->weight += weight;
    sample->sum += weight * (value - sample->first);
    sample->spread += weight * fabs(value - sample->first);
}

// Writes the centre and the scale of a regressor, or the regressand's level.
INLINE void set_centre(global double *record, int which, Sample sample)
{
    const double weight = fmax(sample.weight, 1.0), spread = sample.spread / weight;
    const double middle = CENTRED ? sample.first + sample.sum / weight : 0;
    record[which < REGRESSORS ? CENTRES + which : COEFFICIENTS] = middle;
    if (which < REGRESSORS)
        record[SCALES + which] = 1 / (spread > 1e-12 * fabs(middle) ? spread : middle != 0 ? fabs(middle) : 1);
}

// A rough centre and scale, from the first kept path in each of some stretches of these paths.
// Being a mean of kept paths, it lies among them however few they are or however they are sorted.
INLINE void centre_on(global double *record, DATA_PARAMETERS, ulong first, ulong end, local double *found)
{
    const ulong stretch = (end - first + PROBES - 1) / PROBES;
    SHARED_LOOP(probe, 0, PROBES) {
        const ulong stop = min(first + (probe + 1) * stretch, end);
        ulong path = first + probe * stretch;
        while (path < stop && !SLOT(char, FILTER_SLOT)[path]) path++;
        found[probe] = path < stop ? (long)path : -1;
    }
    SYNCHRONISE;
    SHARED_LOOP(which, 0, REGRESSORS + 1) {
        global const scalar *values = SLOT(scalar, which < REGRESSORS ? REGRESSOR_SLOTS + which : REGRESSAND_SLOT);
        Sample sample = {0};
        for (int probe = 0; probe < PROBES; probe++) {
            const double value = found[probe] < 0 ? NAN : values[(long)found[probe]];
            if (isfinite(value)) add_to_sample(&sample, value, 1);
        }
        // An adjoint sums the regressors of all paths, so it needs a centre even where none is kept.
        for (ulong path = sample.weight || which == REGRESSORS ? end : first; path < end; path += stretch)
            if (isfinite(values[path])) add_to_sample(&sample, values[path], 1);
        set_centre(record, which, sample);
    }
}

// The columns on one vector of paths, all zero on the paths that are not kept.
INLINE void fill_columns(DOUBLES *columns, DATA_PARAMETERS, global const double *record, bool refining, ulong column)
{
    const LANES(long) exists = LANE_OFFSETS < (LANES(long))(paths - column * SUM_WIDTH);
    const LANES(long) kept = CAST(long, SLOT(LANES(char), FILTER_SLOT)[column]) & exists;
    DOUBLES x[REGRESSORS + 1];
    UNROLL for (int which = 0; which < REGRESSORS; which++) {
        const DOUBLES raw = CAST(double, SLOT(LANES(scalar), REGRESSOR_SLOTS + which)[column]);
        x[which] = kept ? (raw - record[CENTRES + which]) * record[SCALES + which] : (DOUBLES)0;
    }
    columns[0] = kept ? (DOUBLES)1 : (DOUBLES)0;
    UNROLL for (int term = 1; term < REGRESSAND; term++)
        columns[term] = parents[term] ? columns[parents[term]] * x[factors[term]] : x[factors[term]];
    DOUBLES residual = CAST(double, SLOT(LANES(scalar), REGRESSAND_SLOT)[column]);
    residual -= CENTRED & !ADJOINT ? (DOUBLES)record[COEFFICIENTS] : record[COEFFICIENTS] * columns[FIRST_TERM];
    if (REFINED && refining) {
        UNROLL for (int term = 1; term < TERMS; term++)
            residual -= record[COEFFICIENTS + term] * columns[FIRST_TERM + term];
    }
#if ADJOINT
    // An adjoint's right-hand side counts every path, so it has columns of its own after these.
    const LANES(long) counts = exists & (residual != (DOUBLES)0);
    DOUBLES *unfiltered = columns + COLUMNS;
    UNROLL for (int which = 0; which < REGRESSORS; which++) {
        const DOUBLES raw = CAST(double, SLOT(LANES(scalar), REGRESSOR_SLOTS + which)[column]);
        x[which] = counts ? (raw - record[CENTRES + which]) * record[SCALES + which] : (DOUBLES)0;
    }
    unfiltered[0] = 1;
    UNROLL for (int term = 1; term < REGRESSAND; term++) unfiltered[term] = unfiltered[parents[term]] * x[factors[term]];
    columns[REGRESSAND] = counts ? residual : (DOUBLES)0;
#else
    columns[REGRESSAND] = kept ? residual : (DOUBLES)0;
#endif
}

// Sums each of a chunk's sums over the work group, TURN of them at a time. They land `apart` apart.
INLINE void store_sums(DOUBLES *sums, int count, global double *totals, uint apart, local double *shared)
{
    const int team = GROUP / TURN;
    UNROLL for (int first = 0; first < CHUNK; first += TURN) {
        UNROLL for (int at = 0; at < TURN; at++) {
            if (first + at >= CHUNK) continue;
            const DOUBLES lanes = sums[first + at];
            double sum = 0;
            for (int lane = 0; lane < SUM_WIDTH; lane++) sum += LANE(const double, lanes, lane);
            shared[at * GROUP + ITEM] = sum;
        }
        SYNCHRONISE;
        const int at = ITEM / team;
        double sum = 0;
        for (int item = ITEM % team; item < GROUP; item += team) sum += shared[at * GROUP + item];
        SYNCHRONISE;
        sum = team_sum(sum, team, shared);
        if (first + at < count && !(ITEM % team)) totals[(ulong)(first + at) * apart] = sum;
    }
}

// Many sums leave a GPU room for few work items, so each reads the values of two paths at once.
#if IS_CPU || CHUNK < 32
#define OVERLAP
#else
#define OVERLAP _Pragma("unroll 2")
#endif
#define DEPTH (SUM_WIDTH == 1 ? 2 : 8)
#define EACH_LAYER _Pragma("unroll") for (int layer = 0; layer < DEPTH; layer++)

// One chunk of the sums, over the paths from `first_path`, which starts a vector, to `end_path`.
INLINE void sum_chunk(global double *totals, uint apart, DATA_PARAMETERS, global const double *record, bool refining,
                      ulong first_path, ulong end_path, uint chunk, global const int *layout, local double *shared)
{
    const int first = chunk * CHUNK, count = min(CHUNK, MOMENTS - first);
    DOUBLES sums[CHUNK];
    UNROLL for (int at = 0; at < CHUNK; at++) sums[at] = 0;
    ulong column = first_path / SUM_WIDTH + ITEM;
    const ulong end = (end_path + SUM_WIDTH - 1) / SUM_WIDTH;
#if UNROLLED
    DOUBLES columns[(1 + ADJOINT) * COLUMNS];
    const int sweeps = column < end ? (end - column + GROUP - 1) / GROUP : 0, step = BACKWARDS ? -GROUP : GROUP;
    if (BACKWARDS) column += (long)(sweeps - 1) * GROUP;
#define OVER_PATHS(statements) \
    OVERLAP for (int left = sweeps; left; left--, column += step) { \
        fill_columns(columns, DATA, record, refining, column); \
        statements \
    }
// The first column is 1 wherever the others are not 0, and a CPU has more units that only add.
#define ADD(at, left, right) sums[at] = (right) % COLUMNS ? sums[at] + columns[left] * columns[right] : sums[at] + columns[left];
    // Each chunk has its own code, in which the columns and the sums are registers.
    switch (chunk) { CHUNK_CASES }
#else
    // The columns of several vectors of paths wait in the cache, and a left column in registers.
    global const int *lefts = layout + COLUMNS * COLUMNS + first, *rights = lefts + MOMENTS;
    for (; column < end; column += DEPTH * GROUP) {
        DOUBLES columns[DEPTH][(1 + ADJOINT) * COLUMNS], left[DEPTH];
        for (int layer = 0; layer < DEPTH; layer++) {
            const ulong at = column + layer * GROUP;
            fill_columns(columns[layer], DATA, record, refining, at < end ? at : column);
            if (at >= end) for (int each = 0; each < COLUMNS; each++) columns[layer][each] = 0;
        }
        for (int at = 0; at < count;) {
            const int held = lefts[at];
            EACH_LAYER left[layer] = columns[layer][held];
            do {
                DOUBLES pair[2] = {sums[at], (DOUBLES)0};
                EACH_LAYER pair[layer % 2] += left[layer] * columns[layer][rights[at]];
                sums[at++] = pair[0] + pair[1];
            } while (at < count && lefts[at] == held);
        }
    }
#endif
    store_sums(sums, count, totals + (ulong)first * apart, apart, shared);
}
