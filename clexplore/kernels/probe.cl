// Follows the user's source. Each question is one line, and probe.py closes the kernel.
#define CLEXPLORE_SAME(a, b) __builtin_types_compatible_p(__typeof__(a), __typeof__(b))
#define CLEXPLORE_IS(x, type, code) __builtin_types_compatible_p(__typeof__(x), type) ? code :
#define CLEXPLORE_ANY(x, type, first) CLEXPLORE_IS(x, type, first) \
    CLEXPLORE_IS(x, type##2, first + 1) CLEXPLORE_IS(x, type##3, first + 2) \
    CLEXPLORE_IS(x, type##4, first + 3) CLEXPLORE_IS(x, type##8, first + 4) \
    CLEXPLORE_IS(x, type##16, first + 5)

#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define CLEXPLORE_HALF(x) CLEXPLORE_ANY(x, half, 49)
#else
#define CLEXPLORE_HALF(x) CLEXPLORE_IS(x, half, 49)
#endif
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define CLEXPLORE_DOUBLE(x) CLEXPLORE_ANY(x, double, 61)
#else
#define CLEXPLORE_DOUBLE(x)
#endif

// The codes count through SCALARS and LANES of layout.py. Nothing here is evaluated.
#define CLEXPLORE_ASK(at, x, place) { \
    typedef __typeof__(x) clexplore_type; \
    clexplore_answers[4 * at] = CLEXPLORE_ANY(clexplore_type, char, 1) CLEXPLORE_IS(clexplore_type, signed char, 1) \
        CLEXPLORE_ANY(clexplore_type, uchar, 7) CLEXPLORE_ANY(clexplore_type, short, 13) \
        CLEXPLORE_ANY(clexplore_type, ushort, 19) CLEXPLORE_ANY(clexplore_type, int, 25) \
        CLEXPLORE_ANY(clexplore_type, uint, 31) CLEXPLORE_ANY(clexplore_type, long, 37) \
        CLEXPLORE_ANY(clexplore_type, ulong, 43) CLEXPLORE_HALF(clexplore_type) \
        CLEXPLORE_ANY(clexplore_type, float, 55) CLEXPLORE_DOUBLE(clexplore_type) 0; \
    clexplore_answers[4 * at + 1] = __builtin_classify_type(CLEXPLORE_NOT_HALF(x)); \
    clexplore_answers[4 * at + 2] = sizeof(clexplore_type); \
    clexplore_answers[4 * at + 3] = place; }

// Without cl_khr_fp16 a half cannot even be passed to a built-in.
#define CLEXPLORE_NOT_HALF(x) __builtin_choose_expr(__builtin_types_compatible_p(clexplore_type, half), 0, x)

__kernel void clexplore_probe(__global ulong *clexplore_answers)
{
