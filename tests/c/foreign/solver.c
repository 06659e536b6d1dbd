/* Work for a program, or for a library, that was linked with another MPI. */
#include <mpi.h>
#include <stdio.h>

int solve(void) {
    int size, sum = 1;
    MPI_Init(NULL, NULL);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d of %d ranks\n", sum, size);
    return MPI_Finalize();
}
