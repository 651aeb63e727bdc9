// Merges the lanes' tallies (see part.cl), with a work group here for each output and section.
// A section's tally is its count, a reference value, and its sums of deviations and squares.
typedef struct {
    uint groups, sections;
    uint outputs;  // After the outputs come the adjoints, which have a sum only.
} Job;

// Its first and last groups may also have other sections' paths. Such a group has only one tile.
typedef struct { ulong first_group, end_group, first_path, end_path; } Section;

// How many paths of the section each lane of a work item has summed.
INLINE wide paths_of(int item, Section section, global const ulong *edges)
{
    const ulong tile = edges[item / GROUP], column = tile * GROUP + item % GROUP;
    wide seen;
    FOR_EACH_LANE {
        const ulong path = column * WIDTH + lane;
        const bool inside = path >= section.first_path && path < section.end_path;
        const ulong tiles = inside ? (section.end_path - path - 1) / (GROUP * WIDTH) + 1 : 0;
        LANE(wide_scalar, seen, lane) = min(tiles, edges[item / GROUP + 1] - tile);
    }
    return seen;
}

// A work item's sums, with 0 on the lanes that are of another section.
INLINE wide own_part(wide sums, int item, Section section, global const ulong *edges)
{
    if ((section.first_path | section.end_path) % (GROUP * WIDTH) == 0) return sums;
    const ulong column = edges[item / GROUP] * GROUP + item % GROUP;
    const flag inside = is_path(column, section.end_path) & NOT(is_path(column, section.first_path));
    return to_wide(inside) != (wide)0 ? sums : (wide)0;
}

kernel void merge_tallies(const Job job, global const wide *tallies, global const ulong *edges,
                          global wide_scalar *merged)
{
    local wide_scalar shared[3 * GROUP];
    const Section section = ((global const Section *)(edges + job.groups + 1))[get_group_id(0) % job.sections];
    const uint output = get_group_id(0) / job.sections, items = job.groups * GROUP;
    const int first = section.first_group * GROUP, end = section.end_group * GROUP;
    const bool is_output = output < job.outputs;
    global const wide *rows = tallies + (ulong)(is_output ? 3 * output : 2 * job.outputs + output) * items;
    const wide_scalar reference = is_output ? ((global const wide_scalar *)(rows + first))[section.first_path % (GROUP * WIDTH)] : 0;
    wide count = 0, sum = 0, squares = 0;
    SHARED_LOOP(item, first, is_output ? first : end) sum += own_part(rows[item], item, section, edges);
    SHARED_LOOP(item, first, is_output ? end : first) {
        const wide seen = paths_of(item, section, edges), own = own_part(rows[items + item], item, section, edges);
        const wide shift = seen > 0 ? rows[item] - reference : (wide)0;
        count += seen;
        sum += own + seen * shift;
        squares += own_part(rows[2 * items + item], item, section, edges) + shift * (2 * own + seen * shift);
    }
    shared[ITEM] = lane_sum(count), shared[GROUP + ITEM] = lane_sum(sum), shared[2 * GROUP + ITEM] = lane_sum(squares);
    SYNCHRONISE;
    global wide_scalar *tally = merged + 4 * get_group_id(0);
    SHARED_LOOP(field, 0, 3) {
        wide_scalar total = 0;
        for (int item = 0; item < GROUP; item++) total += shared[field * GROUP + item];
        tally[field + (field > 0)] = total;
    }
    if (!ITEM) tally[1] = reference;
}
