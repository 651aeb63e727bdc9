// Merges the lanes' tallies (see part.cl) into batches of `span` work items, one for each work
// group here. A batch is its count, a reference value, and its sums of deviations and squares.
typedef struct {
    ulong paths, sweeps;
    uint items, span, batches;
    uint outputs;  // After these come the adjoints, which have a sum only.
} Job;

kernel void merge_tallies(const Job job, global const wide *tallies, global wide_scalar *merged)
{
    local wide_scalar shared[GROUP];
    if (!job.paths) return;
    const uint output = get_group_id(0) / job.batches, first = get_group_id(0) % job.batches * job.span;
    const bool is_output = output < job.outputs;
    global const wide *rows = tallies + (ulong)(is_output ? 3 * output : 2 * job.outputs + output) * job.items;
    const wide_scalar reference = is_output ? *(global const wide_scalar *)(rows + first) : 0;
    wide count = 0, sum = 0, squares = 0;
    SHARED_LOOP(item, first, min(first + job.span, job.items)) {
        if (!is_output) {
            sum += rows[item];
            continue;
        }
        const ulong column = (ulong)(item / GROUP) * job.sweeps * GROUP + item % GROUP;
        wide seen;
        FOR_EACH_LANE {
            const ulong path = column * WIDTH + lane;
            const ulong tiles = path < job.paths ? (job.paths - path - 1) / (GROUP * WIDTH) + 1 : 0;
            LANE(wide_scalar, seen, lane) = min(tiles, job.sweeps);
        }
        const wide shift = seen > 0 ? rows[item] - reference : (wide)0, own = rows[job.items + item];
        count += seen;
        sum += own + seen * shift;
        squares += rows[2 * job.items + item] + shift * (2 * own + seen * shift);
    }
    const wide_scalar batch[4] = {
        group_sum(lane_sum(count)), reference, group_sum(lane_sum(sum)), group_sum(lane_sum(squares))};
    SHARED_LOOP(field, 0, 4) merged[4 * get_group_id(0) + field] = batch[field];
}
