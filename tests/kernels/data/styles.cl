__kernel void product(const int n, __global const float *restrict a, __global const float *restrict b,
                      __global float *c, __local float *tile_a, __local float *tile_b)
{
    const int x = get_local_id(0), y = get_local_id(1), side = get_local_size(0);
    const int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < n; start += side) {
        tile_a[y * side + x] = a[row * n + start + x];
        tile_b[y * side + x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < side; k++) sum += tile_a[y * side + k] * tile_b[k * side + x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

__kernel __attribute__((reqd_work_group_size(16, 1, 1)))
void scan_blocks(__global unsigned int *x, __global unsigned int *totals)
{
    __local uint shared[16];
    const uint item = get_local_id(0);
    shared[item] = x[get_global_id(0)];
    for (uint distance = 1; distance < 16; distance *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint left = item >= distance ? shared[item - distance] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        shared[item] += left;
    }
    x[get_global_id(0)] = shared[item];
    if (item == 15) totals[get_group_id(0)] = shared[item];
}

__kernel void scan_totals(__global uint *totals, uint count)
{
    for (uint at = 1; at < count; at++) totals[at] += totals[at - 1];
}

__kernel void add_totals(__global uint *x, __global const uint *totals)
{
    x[get_global_id(0)] += totals[get_global_id(0) / 16 - 1];
}

__kernel void blur(__read_only image2d_t source, __write_only image2d_t target, sampler_t edges)
{
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 sum = 0;
    for (int dx = -1; dx <= 1; dx++) sum += read_imagef(source, edges, at + (int2)(dx, 0));
    write_imagef(target, at, sum / 3);
}

__kernel void place(__global long *cells,
#ifdef SCALED
                    long scale,
#endif
                    int width)
{
    const size_t cell = (get_global_id(2) * width + get_global_id(1)) * width + get_global_id(0);
    cells[cell] = cell;
#ifdef SCALED
    cells[cell] *= scale;
#endif
}
