// shift.bc and shift.spv are made from this file:
//   clang-14 -c -target spir64 -O1 -emit-llvm -cl-std=CL1.2 -cl-kernel-arg-info -fno-discard-value-names shift.cl
//   llvm-spirv-14 --spirv-max-version=1.0 shift.bc
typedef struct { char small; float large; } Pair;

kernel void shift(float by, global const uint *x, global float *y, global const Pair *pair)
{
    size_t i = get_global_id(0);
    y[i] = x[i] + by * pair->small + pair->large;
}
