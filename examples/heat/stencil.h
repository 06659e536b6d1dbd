/* The numerical scheme, shared by the CPU and the GPU. */
#ifndef STENCIL_H
#define STENCIL_H

#ifdef __CUDACC__
#define STENCIL_INLINE static __device__ inline
#else
#define STENCIL_INLINE static inline
#endif

/* Diffusivity * time step / cell size^2. The scheme is stable up to 1/4. */
#define DIFFUSION_NUMBER 0.2

/* The temperature of a cell one step later, in an array whose rows are `pitch` cells apart. */
STENCIL_INLINE double next_temperature(const double *cell, int pitch)
{
    double around = (cell[-1] + cell[1]) + (cell[-pitch] + cell[pitch]);
    return *cell + DIFFUSION_NUMBER * (around - 4.0 * *cell);
}

#endif
