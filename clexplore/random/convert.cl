// Turns a generator's words into numbers, WIDTH of them in each work item.
#define CONVERSION(name, function) \
    kernel void name(global scalar *numbers, global const uint *words, ulong count) \
    { \
        const ulong first = get_global_id(0) * WIDTH; \
        word given; \
        FOR_EACH_LANE LANE(uint, given, lane) = words[min(first + lane, count - 1)]; \
        real result = function(given); \
        FOR_EACH_LANE if (first + lane < count) numbers[first + lane] = LANE(scalar, result, lane); \
    }

CONVERSION(uniform, unit)
CONVERSION(normal, inverse_normal)
