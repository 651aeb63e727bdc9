// Sobol points in Gray code order, with Owen's scramble by a hash.
// Digits are held in reverse until the end, since a product carries from low bits to high ones.

// `directions` are those of one dimension, and `point` has at most `digits` bits.
INLINE word sobol_digits(global const uint *directions, word point, int digits)
{
    word gray = point ^ (point >> 1), found = 0;
#pragma unroll 1
    for (int first = 0; first < digits; first += 8, gray >>= 8) {
#pragma unroll
        for (int digit = 0; digit < 8; digit++) found ^= (gray & 1u << digit) != 0 ? (word)directions[first + digit] : (word)0;
    }
    return found;
}

// Wellons' integer hash.
INLINE word hashed(word x)
{
    x = (x ^ (x >> 16)) * 0x7FEB352Du;
    x = (x ^ (x >> 15)) * 0x846CA68Bu;
    return x ^ (x >> 16);
}

// Each digit flips or stays, as a hash of the digits before it says. The factors are Vegdahl's.
INLINE word scrambled(word x, uint dimension, word low, word high)
{
    const word shift = hashed(low + dimension * 0x9E3779B9u);
    x ^= x * 0x3D20ADEAu;
    x = (x + shift) * (hashed(high + shift) | 1u);
    x ^= x * 0x05526C56u;
    return x ^ (x * 0x53A22864u);
}

INLINE word reversed_bits(word x)
{
    x = (x >> 1 & 0x55555555u) | (x & 0x55555555u) << 1;
    x = (x >> 2 & 0x33333333u) | (x & 0x33333333u) << 2;
    x = (x >> 4 & 0x0F0F0F0Fu) | (x & 0x0F0F0F0Fu) << 4;
    x = (x >> 8 & 0x00FF00FFu) | (x & 0x00FF00FFu) << 8;
    return x >> 16 | x << 16;
}
