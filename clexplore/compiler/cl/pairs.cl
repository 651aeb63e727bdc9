// The mean of a value on an even path and on the next. Every work item of a group gets here.
#if WIDTH > 1
INLINE real pair_mean(real x)
{
    real partner;
    partner.even = x.odd, partner.odd = x.even;
    return (x + partner) / (real)2;
}
#else
#define PAIR_MEMORY local real pair_memory[GROUP];
#define pair_mean(x) mean_with_neighbour(pair_memory, x)

INLINE real mean_with_neighbour(local real *shared, real x)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    shared[get_local_id(0)] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    return (x + shared[get_local_id(0) ^ 1]) / 2;
}
#endif
