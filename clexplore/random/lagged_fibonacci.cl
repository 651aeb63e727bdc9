// x[n] = x[n - short_lag] * x[n - long_lag] mod 2^64 in each stream, and a word is the top half.
// `state` is a ring of long_lag rows with a column for each stream. A work item takes TILE streams.
kernel void fill(global uint *words, global ulong *state, ulong position, ulong count,
                 ulong streams, int short_lag, int long_lag)
{
    const long first = get_global_id(0) * TILE, end = min(first + TILE, (long)streams);
    int row = position / streams % long_lag;
    for (long start = -(long)(position % streams); start < (long)count; start += streams) {
        global ulong *oldest = state + row * streams;
        global const ulong *recent = state + (row < short_lag ? row + long_lag - short_lag : row - short_lag) * streams;
        const long to = min(end, (long)count - start);
        for (long stream = max(first, -start); stream < to; stream++)
            words[start + stream] = (oldest[stream] *= recent[stream]) >> 32;
        row = row + 1 < long_lag ? row + 1 : 0;
    }
}
