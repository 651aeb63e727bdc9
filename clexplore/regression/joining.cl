// Solves regressions that a model's kernel has summed (fused.cl), with a work group for each.
// A polynomial in one block's variables is a polynomial in the common ones, so the sums convert exactly.

#define ENOUGH_KEPT 64
#define KEPT HEAD

// The common centre, from one block in each of some stretches: the first with enough kept paths, or
// else the fullest. `probed` gets the head of each, and its count.
INLINE void centre_of_blocks(global double *record, global const double *kept, global const double *heads,
                             uint blocks, local double (*probed)[HEAD + 1])
{
    const uint stretch = (blocks + PROBES - 1) / PROBES, probes = (blocks + stretch - 1) / stretch;
    SHARED_LOOP(probe, 0, probes) {
        uint fullest = probe * stretch;
        double most = kept[fullest];
        for (uint block = fullest + 1; block < min((probe + 1) * stretch, blocks) && most < ENOUGH_KEPT; block++)
            if (kept[block] > most) fullest = block, most = kept[block];
        for (int at = 0; at < HEAD; at++) probed[probe][at] = heads[fullest * HEAD + at];
        probed[probe][KEPT] = most;
    }
    SYNCHRONISE;
    SHARED_LOOP(which, 0, REGRESSORS + 1) {
        Sample sample = {0};
        // If no block has a kept path, they all count alike.
        for (int least = 0; least < 2 && !sample.weight; least++) for (int probe = 0; probe < probes; probe++) {
            local const double *head = probed[probe];
            const double weight = head[KEPT] + least;
            if (weight) add_to_sample(&sample, head[which < REGRESSORS ? CENTRES + which : COEFFICIENTS], weight);
            // The scale of a single path says nothing.
            if (which < REGRESSORS && (weight > 1 || least)) sample.spread += weight / head[SCALES + which];
        }
        set_centre(record, which, sample);
    }
}

// One step from a block's variable x to the common a x + d. The regressand is the last variable.
#define SHIFT(to, from, which) own[to] = a[which] * own[to] + d[which] * own[from];

INLINE void add_block(double *sums, global const double *partials, uint blocks, global const double *head,
                      global const double *record, global const int *layout)
{
    double own[MOMENTS], a[REGRESSORS + 1], d[REGRESSORS + 1];
    UNROLL for (int moment = 0; moment < MOMENTS; moment++) own[moment] = partials[(ulong)moment * blocks];
    UNROLL for (int which = 0; which < REGRESSORS; which++) {
        a[which] = record[SCALES + which] / head[SCALES + which];
        d[which] = (head[CENTRES + which] - record[CENTRES + which]) * record[SCALES + which];
    }
    a[REGRESSORS] = 1, d[REGRESSORS] = head[COEFFICIENTS] - record[COEFFICIENTS];
#if UNROLLED
    SHIFTS
#else
    global const int *step = layout + COLUMNS * COLUMNS + 2 * MOMENTS;
    for (int left = SHIFT_COUNT; left; left--, step += 3) SHIFT(step[0], step[1], step[2])
#endif
    // The centre of a block with no kept path may be too far away to convert from.
    const bool counts = ADJOINT || own[0] > 0;
    UNROLL for (int moment = 0; moment < MOMENTS; moment++) sums[moment] += counts ? own[moment] : 0;
}

kernel void solve(PARAMETERS)
{
    local double shared[TURN * GROUP], probed[PROBES][HEAD + 1], pivots[TERMS];
    DECLARE_MATRIX;
    global const int *row = ROW(get_group_id(0));
    global double *record = fits + row[RECORD], *report = fits + row[REPORT];
    global const double *own = partials + (ulong)get_group_id(0) * (MOMENTS + HEAD) * job.blocks;
    global const double *heads = own + (ulong)MOMENTS * job.blocks;
    centre_of_blocks(record, own, heads, job.blocks, probed);
    SHARED_LOOP(term, 1, TERMS) record[COEFFICIENTS + term] = 0;
    SYNCHRONISE;
    double sums[MOMENTS];
    UNROLL for (int moment = 0; moment < MOMENTS; moment++) sums[moment] = 0;
    SHARED_LOOP(block, 0, job.blocks) add_block(sums, own + block, job.blocks, heads + block * HEAD, record, LAYOUT);
#if GROUP > 1
    store_sums(sums, MOMENTS, report + SUMS, 1, shared);
#else
    for (int moment = 0; moment < MOMENTS; moment++) report[SUMS + moment] = sums[moment];
#endif
    SYNCHRONISE;
    eliminate(job, report, record + COEFFICIENTS, LAYOUT, matrix, pivots);
}
