// One launch. A work group sweeps over its tiles of GROUP * WIDTH paths, which `edges` gives.
// A long part is launched in ranges of sweeps, so that it can be interrupted.
typedef struct {
    ulong seed, first_path, paths, all_paths;
    ulong stride;  // The length of a slot of `state`, in vectors.
    ulong first_sweep, end_sweep;
    uint table;    // Where this part's entries start in `tables`.
    uint scratch_slots;
} Job;

#define PART_PARAMETERS const Job job, global const int *restrict tables, \
    global const scalar *restrict numbers, global const wide_scalar *restrict fits, \
    global real *restrict state, global real *restrict scratch, global wide *restrict tallies, \
    global const uint *restrict pool, global const ulong *restrict edges

#define FOR_EACH_PATH \
    if (!job.paths) return; \
    global const int *const table = tables + job.table; \
    global const scalar *const given = numbers + table[0]; \
    const ulong first_tile = edges[get_group_id(0)]; \
    const ulong end_sweep = min(job.end_sweep, edges[get_group_id(0) + 1] - first_tile); \
    ulong column = (first_tile + job.first_sweep) * GROUP + get_local_id(0); \
    for (ulong sweep = job.first_sweep; sweep < end_sweep; sweep++, column += GROUP)

#define DRAW_SETTINGS job.seed, job.first_path + column * WIDTH, pool, job.all_paths

// State has an entry for every path, and passes values to later parts. A flag takes one byte.
#define STATE(type, slot) ((global type *)(state + (slot) * job.stride))[column]
#define read_real(slot) STATE(real, slot)
#define keep_real(slot, x) STATE(real, slot) = x
#define read_flag(slot) CONVERT(integer_scalar, STATE(VECTOR(char), slot))
#define keep_flag(slot, x) STATE(VECTOR(char), slot) = CONVERT(char, x)

// Scratch has an entry for every work item, and passes values between the loops of one part.
#define SCRATCH(slot) scratch[(get_group_id(0) * job.scratch_slots + (slot)) * GROUP + get_local_id(0)]
#define fetch_real(slot) SCRATCH(slot)
#define stash_real(slot, x) SCRATCH(slot) = x
#define fetch_flag(slot) (SCRATCH(slot) != (real)0)
#define stash_flag(slot, x) SCRATCH(slot) = x ? (real)1 : (real)0

// Each lane sums its deviations from its first value, so a tiny spread survives a large mean.
// The three rows of a tally are that value, the sum, and the sum of squares.
#define tally(output, x) add_to_tally(tallies + 3 * (output) * get_global_size(0) + get_global_id(0), \
    x, !sweep, is_path(column, job.paths))

INLINE void add_to_tally(global wide *rows, real x, bool first, flag counts)
{
    const size_t row = get_global_size(0);
    if (first) {
        rows[0] = to_wide(counts & is_finite(x) ? x : (real)0);
        rows[row] = rows[2 * row] = 0;
    }
    const wide deviation = to_wide(counts ? x : to_real(rows[0])) - rows[0];
    rows[row] += deviation;
    rows[2 * row] += deviation * deviation;
}

// An adjoint needs only its sum, which has one row that starts at 0.
#define SUM_ROW(row) (tallies + (row) * get_global_size(0) + get_global_id(0))
#define total(row, x) *SUM_ROW(row) += to_wide(is_path(column, job.paths) ? x : (real)0)
#define scatter(row, size, index, x) add_at(SUM_ROW(row), size, index, is_path(column, job.paths) ? x : (real)0)

INLINE real add_at(global wide *rows, int size, real index, real x)
{
    FOR_EACH_LANE {
        const scalar at = LANE(scalar, index, lane);
        if (at >= -size && at < size)
            ((global wide_scalar *)(rows + ((int)at + (at < 0) * size) * get_global_size(0)))[lane] += LANE(scalar, x, lane);
    }
    return x;
}

// The model's own operations round one by one, as NumPy's do.
#pragma OPENCL FP_CONTRACT OFF
