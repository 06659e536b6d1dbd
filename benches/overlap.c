/* `overlap KIND`: how much of a long nonblocking transfer from the first rank to the second hides behind computation,
   which is a kernel if the memory is a GPU's. Prints the microseconds of the transfer alone, of a computation of
   about twice that length alone, and of both. */
#include "timing.h"

enum { BYTES = 256 << 20 };

static Memory buffer;
static CUstream stream;
static double amount; /* seconds of a kernel, or turns of a loop */

/* The loop is a fixed amount of work, so that time taken from its core shows. */
static void compute(void) {
    if (buffer.kind == HOST) {
        for (volatile long turn = 0; turn < (long)amount; turn++) continue;
    } else {
        pause_stream(stream, amount);
        CU(cuStreamSynchronize(stream));
    }
}

typedef struct {
    bool transfers, computes;
} Parts;

static void batch(const void *what, int runs) {
    const Parts *parts = what;
    for (int i = 0; i < runs; i++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (parts->transfers && rank == 0) MPI_Isend(buffer.at, BYTES, MPI_BYTE, 1, 0, WORLD, &request);
        if (parts->transfers && rank == 1) MPI_Irecv(buffer.at, BYTES, MPI_BYTE, 0, 0, WORLD, &request);
        if (parts->computes) compute();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
    }
}

int main(int argc, char **argv) {
    buffer = memory_new(start_with_kind(argc, argv, MPI_THREAD_SINGLE), BYTES);
    CHECK_EQ(ranks, 2);
    if (buffer.kind != HOST) CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    pattern_write(buffer, rank);
    double transfer = measure(batch, &(Parts){.transfers = true});
    amount = buffer.kind == HOST ? 1e6 : 2 * transfer;
    if (buffer.kind == HOST) amount *= 2 * transfer / measure(batch, &(Parts){.computes = true});
    double computation = measure(batch, &(Parts){.computes = true});
    pattern_write(buffer, rank);
    double both = measure(batch, &(Parts){true, true});
    CHECK_PATTERN(buffer, 0);
    print_row("transfer", BYTES, transfer);
    print_row("computation", BYTES, computation);
    print_row("both", BYTES, both);
    return MPI_Finalize();
}
