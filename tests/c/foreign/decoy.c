/* Stands for another MPI library, which a program can be linked with and must never load. */
#include <stdio.h>
#include <unistd.h>

__attribute__((constructor)) static void loaded(void) {
    fputs("the other MPI was loaded\n", stderr);
    _exit(1);
}

void MPI_Init(void) {}
void MPI_Comm_size(void) {}
void MPI_Allreduce(void) {}
void MPI_Finalize(void) {}
