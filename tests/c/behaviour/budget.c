/* `budget PATTERN no-driver|with-context`: a short host message costs no allocation, and at most one driver query for
   its buffer. With the word "device" the buffers are on the GPU, and each costs at most a copy and a mark. With "foreseen"
   the sends of a window share launches from the first, as the last window has shown that they should. */
#include <errno.h>
#include <stdatomic.h>

#include "../support/job.h"

enum { ROUNDS = 200, WINDOW = 8 };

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

static Memory out, in;

static void blocking(void) {
    if (rank == 0) MPI_Send(out.at, 8, MPI_BYTE, 1, 0, WORLD);
    MPI_Recv(in.at, 8, MPI_BYTE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(out.at, 8, MPI_BYTE, 0, 0, WORLD);
}

static void window(void) {
    MPI_Request requests[2 * WINDOW];
    MPI_Status statuses[2 * WINDOW];
    for (int i = 0; i < WINDOW; i++) MPI_Irecv(in.at + 8 * i, 8, MPI_BYTE, !rank, i, WORLD, &requests[i]);
    for (int i = 0; i < WINDOW; i++) MPI_Isend(out.at + 8 * i, 8, MPI_BYTE, !rank, i, WORLD, &requests[WINDOW + i]);
    MPI_Waitall(2 * WINDOW, requests, statuses);
}

static void allreduce(void) { MPI_Allreduce(out.at, in.at, 2, MPI_UINT32_T, MPI_MAX, WORLD); }

static const char *const WORK[] = {"cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2", "cuMemcpy2DAsync_v2",
                                   "cuMemcpyBatchAsync", "cuStreamBatchMemOp_v2", "cuEventRecord", "cuLaunchKernel"};
static const char *const TO_HOST[] = {"cuMemcpyDtoHAsync_v2"};
static const char *const SLOW[] = {"cuMemAlloc_v2", "cuMemHostRegister_v2", "cuIpcGetMemHandle",
                                   "cuEventCreate", "cuStreamSynchronize"};

static uint64_t calls_of(const char *const *names, size_t count) {
    uint64_t total = 0;
    while (count-- && cuda.standin_calls) total += cuda.standin_calls(names[count]);
    return total;
}

/* For GPU memory polls do not count, since their number is a matter of timing. */
static uint64_t counted_calls(void) {
    return out.kind == HOST ? calls_of((const char *[]){NULL}, 1) : calls_of(WORK, LENGTH(WORK));
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"blocking", blocking}, {"window", window}, {"allreduce", allreduce}};
    const Scenario *pattern = find_scenario(argv, scenarios, LENGTH(scenarios));
    int messages = pattern->run == window ? WINDOW : 1, buffers = 2 * messages * ROUNDS;
    (void)argc;
    if (!has_word("no-driver")) gpu_start();
    long before_init = allocations;
    job_start(MPI_THREAD_SINGLE);
    CHECK(allocations > before_init); /* or the count would miss the library's */
    out = memory_new(has_word("device") ? DEVICE : HOST, 8 * messages), in = memory_new(out.kind, out.size);
    pattern_write(out, 1), pattern_write(in, 2);
    for (int i = 0; i < ROUNDS; i++) pattern->run();

    long allocated = -allocations;
    uint64_t calls = -counted_calls(), slow_calls = -calls_of(SLOW, LENGTH(SLOW));
    uint64_t copies_to_host = -calls_of(TO_HOST, LENGTH(TO_HOST));
    for (int i = 0; i < ROUNDS; i++) pattern->run();
    copies_to_host += calls_of(TO_HOST, LENGTH(TO_HOST));
    allocated += allocations, calls += counted_calls(), slow_calls += calls_of(SLOW, LENGTH(SLOW));
    CHECK_PATTERN(in, 1);
    printf("%d buffers: %ld allocations, %llu driver calls\n", buffers, allocated, (unsigned long long)calls);
    /* The first message to arrive before its receive may come in either pass, and a table grows for it. */
    if (out.kind == HOST) CHECK(allocated <= 4);
    CHECK(calls > 0 || has_word("no-driver"));
    CHECK(calls <= (uint64_t)buffers * (out.kind == HOST ? 1 : 2));
    CHECK_EQ(slow_calls, 0);
    /* On a busy machine a launch may starve, and then the copy engines step in. */
    if (has_word("foreseen")) CHECK(copies_to_host < ROUNDS);
    return MPI_Finalize();
}
