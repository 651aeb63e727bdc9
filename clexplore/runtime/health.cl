kernel void health(global ulong *results)
{
    results[0] = sizeof(uint);
    results[1] = sizeof(ulong);
    results[2] = sizeof(float);
#if HAS_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
    results[3] = sizeof(double);
    // A device that computes its doubles in single precision loses the small term.
    const double one = get_global_size(0);
    results[4] = (one + 0x1p-52) - one == 0x1p-52;
#endif
}
