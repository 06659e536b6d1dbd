/* `cargo xtask kernels` compiles this to step.ptx.inc, so the example builds with no CUDA toolkit. */
#include "stencil.h"

/* One time step, a thread to a cell. Both arrays have a halo one cell wide. */
extern "C" __global__ void step(const double *now, double *next, int rows, int columns)
{
    int row = 1 + blockIdx.y * blockDim.y + threadIdx.y;
    int column = 1 + blockIdx.x * blockDim.x + threadIdx.x;
    int pitch = columns + 2;
    if (row <= rows && column <= columns)
        next[row * pitch + column] = next_temperature(&now[row * pitch + column], pitch);
}
