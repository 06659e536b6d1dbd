/* Weft's extensions, under the names that programs written for Open MPI look for. */
#ifndef WEFT_MPI_EXT_H
#define WEFT_MPI_EXT_H

#include "mpi.h"

/* Every build of Weft can use CUDA. MPIX_Query_cuda_support() says whether this process can. */
#define OMPI_HAVE_MPI_EXT_CUDA 1
#define MPIX_CUDA_AWARE_SUPPORT 1

#endif
