// table[index], counting from the end if negative. NaN where there is no such entry.
INLINE real take(global const scalar *table, int size, real index)
{
    const flag valid = index == floor(index) && index >= (real)(-size) && index < (real)size;
    VECTOR(int) at = CONVERT(int, valid ? index < (real)0 ? index + (real)size : index : (real)0);
    real entry;
    FOR_EACH_LANE LANE(scalar, entry, lane) = table[LANE(int, at, lane)];
    return valid ? entry : (real)NAN;
}

// How many entries of a sorted table are below x, or up to x. NaN is above them all.
INLINE real search(global const scalar *table, int size, real x, bool inclusive)
{
    real count = 0;
    if (size <= 2 * WIDTH) {
        for (int at = 0; at < size; at++)
            count += (inclusive ? x < table[at] : x <= table[at]) ? (real)0 : (real)1;
        return count;
    }
    FOR_EACH_LANE {
        const scalar point = LANE(scalar, x, lane);
        int low = 0;
        for (int length = size + 1; length > 1; length -= length / 2) {
            const scalar entry = table[low + length / 2 - 1];
            low += (inclusive ? point < entry : point <= entry) ? 0 : length / 2;
        }
        LANE(scalar, count, lane) = low;
    }
    return count;
}
