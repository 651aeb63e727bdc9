// x = alpha * x + beta, for a tuner. PRECISION is 16, 32 or 64, or 3232 or 6464 for complex.
// VW is the vector width (1, 2, 4, 8 or 16), WPT the vectors per work item, WGS the group's size.
#ifndef PRECISION
#define PRECISION 32
#endif
#ifndef VW
#define VW 1
#endif
#ifndef WPT
#define WPT 1
#endif
#ifndef WGS
#define WGS 64
#endif
#if PRECISION == 64 || PRECISION == 6464
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#pragma OPENCL FP_CONTRACT OFF  // The product is rounded before the sum, as in NumPy.

#if PRECISION == 16  // Halves are only loaded and stored, which needs no cl_khr_fp16.
#define STORED half
#define NUMBER float
#elif PRECISION == 32
#define NUMBER float
#elif PRECISION == 64
#define NUMBER double
#elif PRECISION == 3232
#define NUMBER float2
#elif PRECISION == 6464
#define NUMBER double2
#else
#error PRECISION must be 16, 32, 64, 3232 or 6464
#endif
#ifndef STORED
#define STORED NUMBER
#endif

// UPDATE(width, at) updates vector number `at` of x. The width of a single number is left empty.
#if PRECISION == 16
#define UPDATE(width, at) { \
    ushort16 product; \
    vstore_half##width(alpha * vload_half##width(at, x), 0, (half *)&product); \
    vstore_half##width(vload_half##width(0, (half *)&product) + beta, at, x); }
#elif PRECISION > 64
#define UPDATE(width, at) \
    for (ulong each = (at) * (width + 0 ? width + 0 : 1), left = width + 0 ? width + 0 : 1; left--; each++) \
        x[each] = alpha.x * x[each] + (NUMBER)(-alpha.y, alpha.y) * x[each].yx + beta;
#else
#define VECTOR_OF(type, width) type##width
#define VECTORS(type, width) ((global VECTOR_OF(type, width) *)x)
#define UPDATE(width, at) VECTORS(NUMBER, width)[at] = alpha * VECTORS(NUMBER, width)[at] + beta;
#endif
#define UPDATE_VECTOR(width, at) UPDATE(width, at)

// Any length, offset and stride, with any global size that is a multiple of WGS.
kernel __attribute__((reqd_work_group_size(WGS, 1, 1)))
void scale(ulong n, NUMBER alpha, NUMBER beta, global STORED *x, ulong offset, long stride)
{
    for (ulong i = get_global_id(0); i < n; i += get_global_size(0)) UPDATE(, offset + i * stride)
}

// The length must be a multiple of WGS * WPT * VW, and the global size is length / (WPT * VW).
kernel __attribute__((reqd_work_group_size(WGS, 1, 1)))
void scale_fast(NUMBER alpha, NUMBER beta, global STORED *x)
{
#pragma unroll
    for (int turn = 0; turn < WPT; turn++) {
        const ulong at = ((ulong)get_group_id(0) * WPT + turn) * WGS + get_local_id(0);
#if VW == 1
        UPDATE(, at)
#else
        UPDATE_VECTOR(VW, at)
#endif
    }
}
