// The stream and the blocks of a counter-based generator, which is CIPHER on BLOCK words.
// Block i of the stream has the counter (i low, i high, 0...).
kernel void fill(global uint *words, ulong position, ulong count, uint2 key)
{
    const ulong number = position / BLOCK + get_global_id(0);
    uint block[BLOCK] = {(uint)number, (uint)(number >> 32)};
    CIPHER(block, key.x, key.y);
    for (int at = 0; at < BLOCK; at++) {
        const ulong place = number * BLOCK + at - position;  // Huge if it is before the start.
        if (place < count) words[place] = block[at];
    }
}

kernel void blocks(global uint *counters, global const uint2 *keys, ulong count)
{
    const ulong number = get_global_id(0);
    if (number >= count) return;
    uint block[BLOCK];
    for (int at = 0; at < BLOCK; at++) block[at] = counters[number * BLOCK + at];
    CIPHER(block, keys[number].x, keys[number].y);
    for (int at = 0; at < BLOCK; at++) counters[number * BLOCK + at] = block[at];
}
