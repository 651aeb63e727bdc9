// Word i of the stream is coordinate i % dimensions of point i / dimensions.
kernel void fill(global uint *words, ulong position, ulong count, global const uint *directions,
                 uint dimensions, uint2 key, int scrambles)
{
    if (get_global_id(0) >= count) return;
    const ulong number = position + get_global_id(0);
    const uint dimension = number % dimensions, point = number / dimensions;
    const uint found = sobol_digits(directions + 32 * dimension, point, 32 - clz(point));
    words[get_global_id(0)] = reversed_bits(scrambles ? scrambled(found, dimension, key.x, key.y) : found);
}
