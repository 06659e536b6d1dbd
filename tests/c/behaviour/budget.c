/* A small message costs no allocation, and at most one driver query for its buffer. */
#include <errno.h>
#include <stdatomic.h>

#include "../support/job.h"

enum { ROUND_TRIPS = 1000 };

/* Defined here, these take the place of the C library's in every library of the process. */
static atomic_long allocations;
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

static void *counted(void *memory) {
    allocations++;
    return memory;
}

void *malloc(size_t size) { return counted(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
void *realloc(void *old, size_t size) { return counted(__libc_realloc(old, size)); }
int posix_memalign(void **out, size_t alignment, size_t size) {
    *out = counted(__libc_memalign(alignment, size));
    return *out ? 0 : ENOMEM;
}

static void round_trips(void) {
    for (int i = 0; i < ROUND_TRIPS; i++) {
        int value = -1;
        if (rank == 0) MPI_Send(&i, 1, MPI_INT, 1, 0, WORLD);
        MPI_Recv(&value, 1, MPI_INT, !rank, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
        CHECK_EQ(value, i);
    }
}

static uint64_t driver_calls(void) { return cuda.standin_calls ? cuda.standin_calls(NULL) : 0; }

int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "with-context")) gpu_start();
    long before_init = allocations;
    job_start(MPI_THREAD_SINGLE);
    CHECK(allocations > before_init); /* or the count would miss the library's */
    round_trips();
    long allocated = -allocations;
    uint64_t calls = -driver_calls();
    round_trips();
    allocated += allocations, calls += driver_calls();
    printf("%d messages: %ld allocations, %llu driver calls\n", 2 * ROUND_TRIPS, allocated,
           (unsigned long long)calls);
    /* The first message to arrive before its receive may come in either pass, and a table grows for it. */
    CHECK(allocated <= 4);
    CHECK(calls <= 2 * ROUND_TRIPS);
    return MPI_Finalize();
}
