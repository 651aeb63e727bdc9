// A `real` is one value on WIDTH paths, and a `flag` is a comparison of reals.
// Sums and fits use `wide`, which is double wherever the device has it.
#if HAS_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define wide_scalar double
#define WIDE(number) number
#else
#define wide_scalar float
#define WIDE(number) number##f
#endif

#if BITS == 64
#define scalar double
#define integer_scalar long
#define NUMBER(number) number
#define SMALLEST_NORMAL DBL_MIN
#else
#define scalar float
#define integer_scalar int
#define NUMBER(number) number##f
#define SMALLEST_NORMAL FLT_MIN
#endif

// Whether PTX may be written inline.
#if defined(__NV_CL_C_VERSION) && defined(COMPUTE_CAPABILITY)
#define IS_NVIDIA 1
#else
#define IS_NVIDIA 0
#endif

#ifndef __has_builtin
#define __has_builtin(name) 0
#endif

#define PASTE(left, right) left##right
#define JOIN(left, right) PASTE(left, right)
#if WIDTH == 1
#define VECTOR(type) type
#else
#define VECTOR(type) JOIN(type, WIDTH)
#endif
#define AS(type) JOIN(as_, VECTOR(type))

// A cast of each lane. PoCL's convert_ functions split a vector in halves and cost time to build.
#if WIDTH > 1 && defined(__clang__)
#define CONVERT(type, x) __builtin_convertvector(x, VECTOR(type))
#else
#define CONVERT(type, x) JOIN(convert_, VECTOR(type))(x)
#endif
#define to_wide(x) CONVERT(wide_scalar, x)
#define to_real(x) CONVERT(scalar, x)

typedef VECTOR(scalar) real;
typedef VECTOR(wide_scalar) wide;
typedef VECTOR(integer_scalar) integer;
typedef VECTOR(integer_scalar) flag;
typedef VECTOR(uint) word;

#define INLINE static inline __attribute__((always_inline))
#define LANE(type, vector, lane) ((type *)&(vector))[lane]
#define FOR_EACH_LANE for (int lane = 0; lane < WIDTH; lane++)

constant uint lane_numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#if WIDTH == 1
#define LANE_NUMBERS 0u
#else
#define LANE_NUMBERS JOIN(vload, WIDTH)(0, lane_numbers)
#endif

// Which lanes of a column of paths are among the first `count` paths.
INLINE flag is_path(ulong column, ulong count)
{
    const long left = (long)count - (long)(column * WIDTH);
    return CONVERT(integer_scalar, LANE_NUMBERS) < (integer)(left < 0 ? 0 : left > WIDTH ? WIDTH : left);
}

// Whether a shortcut is open to every lane. Where asking is slow, it is never taken.
#if __has_builtin(__builtin_reduce_and) && WIDTH > 1
#define LIKELY_ALL(holds) __builtin_expect(__builtin_reduce_and(holds) < 0, 1)
#else
#define LIKELY_ALL(holds) false
#endif

#define ALWAYS ((real)0 == (real)0)
#define NEVER ((real)0 != (real)0)

// On a vector, a flag is all ones or all zeros. With ! and ?: a compiler packs flags into narrow lanes
// to combine them, and then spends longer on widening them again.
#if WIDTH == 1
#define NOT(x) (!(x))
#define where(holds, a, b) ((holds) ? (a) : (b))
#else
#define NOT(x) (~(x))
INLINE real where(flag holds, real a, real b)
{
    return AS(scalar)((holds & AS(integer_scalar)(a)) | (~holds & AS(integer_scalar)(b)));
}
#endif

// For values that are alike on all paths.
INLINE bool first_lane(flag x) { return LANE(integer_scalar, x, 0); }
INLINE int to_integer(real x) { return convert_int_sat(LANE(scalar, x, 0)); }

// An adjoint times a derivative. Where the adjoint is 0, a NaN beside it must not spread.
INLINE real chain(real adjoint, real slope) { return adjoint == (real)0 ? (real)0 : adjoint * slope; }

// Python's max and min: the first stays unless the second beats it.
INLINE real larger(real a, real b) { return b > a ? b : a; }
INLINE real smaller(real a, real b) { return b < a ? b : a; }

// NumPy's meaning: NaN wins.
INLINE real minimum(real a, real b) { return a < b || a != a ? a : b; }
INLINE real maximum(real a, real b) { return a > b || a != a ? a : b; }
INLINE real signum(real x) { return x > (real)0 ? (real)1 : x < (real)0 ? (real)(-1) : fabs(x); }
INLINE flag is_finite(real x) { return fabs(x) < (real)INFINITY; }
