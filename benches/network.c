/* Latency and bandwidth between two ranks, for `benches/network`. Each row is the time of one message. */
#include "timing.h"

enum { WINDOW = 8, MIB = 1 << 20 };

static Memory out, in;

static void ping_pong(const void *bytes, int runs) {
    for (int i = 0; i < 2 * runs; i++)
        if (i % 2 == rank) MPI_Send(out.at, *(const int *)bytes, MPI_BYTE, next, 0, WORLD);
        else MPI_Recv(in.at, *(const int *)bytes, MPI_BYTE, next, 0, WORLD, MPI_STATUS_IGNORE);
}

/* Rank 0 sends a window of messages, each from and to a place of its own, and rank 1 confirms it. */
static void stream(const void *what, int runs) {
    const int bytes = *(const int *)what;
    MPI_Request requests[WINDOW];
    MPI_Status statuses[WINDOW];
    for (int run = 0; run < runs; run++) {
        for (int i = 0; i < WINDOW; i++)
            if (rank == 0) MPI_Isend((char *)out.at + i * bytes, bytes, MPI_BYTE, 1, 0, WORLD, &requests[i]);
            else MPI_Irecv((char *)in.at + i * bytes, bytes, MPI_BYTE, 0, 0, WORLD, &requests[i]);
        MPI_Waitall(WINDOW, requests, statuses);
        if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, WORLD, MPI_STATUS_IGNORE);
        else MPI_Send(NULL, 0, MPI_BYTE, 0, 1, WORLD);
    }
}

static const struct {
    const char *name;
    Batch *batch;
    int bytes, messages, places;
} ROWS[] = {
    {"latency", ping_pong, 8, 2, 1},
    {"latency", ping_pong, 8 << 10, 2, 1},
    {"latency", ping_pong, 32 << 10, 2, 1},
    {"latency", ping_pong, 64 << 10, 2, 1},
    {"latency", ping_pong, 256 << 10, 2, 1},
    {"stream", stream, 8, WINDOW, WINDOW},
    {"stream", stream, 64 << 10, WINDOW, WINDOW},
    {"stream", stream, 256 << 10, WINDOW, WINDOW},
    {"stream", stream, 4 * MIB, WINDOW, WINDOW},
};

int main(int argc, char **argv) {
    Kind kind = kind_named(argc > 1 ? argv[1] : "host");
    if (kind != HOST) gpu_start();
    job_start(MPI_THREAD_SINGLE);
    CHECK_EQ(ranks, 2);
    for (uint32_t row = 0; row < LENGTH(ROWS); row++) {
        size_t size = (size_t)ROWS[row].bytes * ROWS[row].places;
        out = memory_new(kind, size), in = memory_new(kind, size);
        pattern_write(out, row);
        if (kind != HOST) CU(cuCtxSynchronize());
        double seconds = measure(ROWS[row].batch, &ROWS[row].bytes);
        if (rank == 1) CHECK_PATTERN(in, row);
        print_row(ROWS[row].name, ROWS[row].bytes, seconds / ROWS[row].messages);
        memory_free(out), memory_free(in);
    }
    return MPI_Finalize();
}
