// One launch. A work group sweeps over its tiles of GROUP * WIDTH paths, which `edges` gives.
// A long part is launched in ranges of sweeps, so that it can be interrupted.
typedef struct {
    ulong seed, first_path, paths, all_paths;
    ulong stride;  // The length of a slot of `state`, in vectors.
    ulong first_sweep, end_sweep;
    uint table;    // Where this part's entries start in `tables`.
    uint scratch_slots;
    uint regressions, regression_table;  // Those that this launch sums, and where they are in `tables`.
    uint splits_tiles;  // Whether a section of the run starts inside a tile.
    ushort scramblings, first_scrambling;  // Those of a Sobol run that share these paths.
} Job;

#define PART_PARAMETERS const Job job, global const int *restrict tables, \
    global const scalar *restrict numbers, global const wide_scalar *restrict fits, \
    global real *restrict state, global real *restrict scratch, global wide *restrict tallies, \
    global const uint *restrict pool, global const ulong *restrict edges, global volatile int *halted, \
    global wide_scalar *restrict moments

// A generator and `pair_mean` may need memory of their own.
#ifndef DRAW_MEMORY
#define DRAW_MEMORY
#define DRAW_SETTINGS job.seed, job.first_path + column * WIDTH, pool, job.all_paths
#endif
#ifndef PAIR_MEMORY
#define PAIR_MEMORY
#endif

#define FOR_EACH_PATH \
    DRAW_MEMORY PAIR_MEMORY \
    global const int *const integers = tables + job.table; \
    global const scalar *const given = numbers + integers[0]; \
    const ulong first_tile = edges[get_group_id(0)]; \
    const ulong end_sweep = min(job.end_sweep, edges[get_group_id(0) + 1] - first_tile); \
    ulong column = (first_tile + job.first_sweep) * GROUP + get_local_id(0); \
    for (ulong sweep = job.first_sweep; sweep < end_sweep; sweep++, column += GROUP)

// After its paths, a work group makes their sums for the regressions that come next.
#define SUM_FOR_REGRESSIONS(kind) \
    local double shared[TURN * GROUP + PROBES_OF_A_BLOCK]; \
    sum_moments_##kind(tables + job.regression_table, job.regressions, (global const scalar *)state, \
        job.stride * WIDTH, job.paths, first_tile * GROUP * WIDTH, \
        min(edges[get_group_id(0) + 1] * GROUP * WIDTH, job.paths), moments, shared)

// A GPU gains from unrolling a short loop. A CPU would only take longer to build.
#if IS_CPU
#define IN_TWOS
#define IN_FOURS
#else
#define IN_TWOS _Pragma("unroll 2")
#define IN_FOURS _Pragma("unroll 4")
#endif

// State has an entry for every path, and passes values to later parts. A flag takes one byte.
#define STATE(type, slot) ((global type *)(state + (slot) * job.stride))[column]
#define read_real(slot) STATE(real, slot)
#define keep_real(slot, x) STATE(real, slot) = x
#define read_flag(slot) CONVERT(integer_scalar, STATE(VECTOR(char), slot))
#define keep_flag(slot, x) STATE(VECTOR(char), slot) = CONVERT(char, x)
#define read_int(slot) (*(global int *)&STATE(real, slot))
#define keep_int(slot, x) read_int(slot) = x

// Scratch has an entry for every work item, and passes values between the loops of one part.
#define SCRATCH(slot) scratch[(get_group_id(0) * job.scratch_slots + (slot)) * GROUP + get_local_id(0)]
#define fetch_real(slot) SCRATCH(slot)
#define stash_real(slot, x) SCRATCH(slot) = x
#define fetch_flag(slot) (SCRATCH(slot) != (real)0)
#define stash_flag(slot, x) SCRATCH(slot) = x ? (real)1 : (real)0
#define fetch_int(slot) (*(global int *)&SCRATCH(slot))
#define stash_int(slot, x) fetch_int(slot) = x

// NVIDIA's own instructions: vote.sync and shfl.sync need sm_30, and red.add.f64 needs sm_60.
#if IS_NVIDIA && GROUP % 32 == 0
#define WARP_SM COMPUTE_CAPABILITY
#else
#define WARP_SM 0
#endif

// Whether a branch or another round is needed. A vector goes as one, and so does NVIDIA's warp.
#if WIDTH == 1
#define any_path(x) any_lane((x) & is_path(column, job.paths))
#else
#define any_path(x) (any_lane(x) && ((column + 1) * WIDTH <= job.paths || any_lane((x) & is_path(column, job.paths))))
#endif
INLINE bool any_lane(flag x)
{
#if WARP_SM >= 30
    int found;
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; vote.sync.any.pred p, p, -1; selp.s32 %0, 1, 0, p; }"
        : "=r"(found) : "r"((int)x));
    return found;
#elif WIDTH == 1
    return x;
#elif __has_builtin(__builtin_reduce_or)
    return __builtin_reduce_or(x) < 0;
#else
    return any(x);
#endif
}

// One path at a loop's limit fails the run, so then the others give up that loop early.
#define is_over(loop, round, limit) ((round) + 1 == (limit) ? *halted = (loop) : ((round) & 255) == 255 && *halted == (loop))

#if WARP_SM >= 60 && HAS_DOUBLE
// The work item need not wait for this. Only its own warp adds to the same place, in a fixed order.
#define ADD_TO(place, x) asm volatile("red.global.add.f64 [%0], %1;" ::"l"(place), "d"(x) : "memory")
#else
#define ADD_TO(place, x) *(place) += x
#endif

// Each lane sums its deviations from its first value, so a tiny spread survives a large mean.
// The three rows of a tally are that value, the sum, and the sum of squares.
#define tally(output, x) add_to_tally(tallies + 3 * (output) * get_global_size(0) + get_global_id(0), \
    x, !sweep, is_path(column, job.paths))

INLINE void add_to_tally(global wide *rows, real x, bool first, flag counts)
{
    const size_t row = get_global_size(0);
    const wide reference = first ? to_wide(counts & is_finite(x) ? x : (real)0) : rows[0];
    const wide deviation = to_wide(counts ? x : to_real(reference)) - reference;
    if (first) {
        rows[0] = reference, rows[row] = deviation, rows[2 * row] = deviation * deviation;
    } else {
        ADD_TO(rows + row, deviation);
        ADD_TO(rows + 2 * row, deviation * deviation);
    }
}

// An adjoint needs only its sum, which has one row that starts at 0.
#define SUM_ROW(row) (tallies + (row) * get_global_size(0) + get_global_id(0))
#define sum_up(row, x) add_to_sum(SUM_ROW(row), to_wide(is_path(column, job.paths) ? (x) : (real)0), job.splits_tiles)
#define sum_up_at(row, size, index, x) add_to_row(SUM_ROW(row), size, index, is_path(column, job.paths) ? (x) : (real)0, job.splits_tiles)
#define scatter(row, size, index, x) add_at(SUM_ROW(row), size, index, is_path(column, job.paths) ? (x) : (real)0)

#if WARP_SM >= 30 && HAS_DOUBLE
// Hundreds of rows for every work item would not fit the cache, so a warp first adds up its own.
// Where its paths may be of different sections, they stay `apart`.
INLINE void add_to_sum(global wide *sum, wide x, bool apart)
{
#pragma unroll
    for (int distance = 16; distance; distance /= 2) {
        int2 other = as_int2(x);
        int low = other.x, high = other.y;
        asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(low) : "r"(distance));
        asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(high) : "r"(distance));
        x = apart ? x : x + as_double((int2)(low, high));
    }
    const int item = get_local_id(0);
    if (apart | (item % 32 == 0)) ADD_TO(sum + (apart ? 0 : item / 32 - item), x);
}
#else
INLINE void add_to_sum(global wide *sum, wide x, bool apart) { *sum += x; }
#endif

// A lane past the last path may have any index, and -0.5 would lead to the row after the table's.
INLINE bool is_entry(scalar at, int size) { return at >= -size && at < size && at == (int)at; }

// The index is alike on all paths.
INLINE void add_to_row(global wide *rows, int size, real index, real x, bool apart)
{
    const scalar at = LANE(scalar, index, 0);
    if (is_entry(at, size)) add_to_sum(rows + ((int)at + (at < 0) * size) * get_global_size(0), to_wide(x), apart);
}

INLINE void add_at(global wide *rows, int size, real index, real x)
{
    FOR_EACH_LANE {
        const scalar at = LANE(scalar, index, lane);
        if (is_entry(at, size))
            ADD_TO((global wide_scalar *)(rows + ((int)at + (at < 0) * size) * get_global_size(0)) + lane,
                (wide_scalar)LANE(scalar, x, lane));
    }
}

// The model's own operations round one by one, as NumPy's do.
#if !MAY_CONTRACT
#pragma OPENCL FP_CONTRACT OFF
#endif
