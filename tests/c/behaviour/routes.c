/* Known traffic, for the harness to compare with the route report, and for the stand-in's counters. */
#include "../support/job.h"

enum { MESSAGES = 4 };

static bool among_senders(int which) { return !has_word("upper-half") || which >= ranks / 2; }

/* messages FROM TO BYTES: every even rank sends four messages to the odd rank above it. */
static void messages(void) {
    Kind kind = kind_named(scenario_words[rank % 2]);
    Memory memory = memory_new(kind, atoi(scenario_words[2]));
    MPI_Barrier(WORLD); /* nothing is deposited for a rank that has sent nothing */
    for (uint32_t i = 0; among_senders(rank) && i < MESSAGES; i++) {
        if (rank % 2 == 0) {
            pattern_write(memory, rank + 8 * i);
            MPI_Send(memory.at, memory.size, MPI_BYTE, next, 0, WORLD);
        } else {
            MPI_Recv(memory.at, memory.size, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK_PATTERN(memory, previous + 8 * i);
        }
    }
}

/* alltoall KIND BYTES: one exchange of blocks of that size. */
static void alltoall(void) {
    size_t block = atoi(scenario_words[1]);
    Kind kind = kind_named(scenario_words[0]);
    Memory out = memory_new(kind, block * ranks), in = memory_new(kind, block * ranks);
    pattern_write(out, rank);
    MPI_Alltoall(out.at, block, MPI_BYTE, in.at, block, MPI_BYTE, WORLD);
    for (int from = 0; from < ranks; from++) {
        uint32_t first;
        memory_read(in, from * block, &first, 4);
        CHECK_EQ(first, pattern_word(rank * block / 4, from));
    }
}

static uint64_t work_of(int gpu) {
    uint64_t bytes = 0;
    for (int owner = 0; owner < ranks; owner++) bytes += cuda.standin_traffic(gpu, owner);
    return bytes;
}

/* On a shared GPU, 16 MiB of managed messages are copied before they are received, and a cancelled one
   gives its room back. Those behind them do not wait for that room. */
static void staged_ahead(void) {
    enum { SENT = 20, AHEAD = 16, SIZE = 1 << 20 };
    Memory buffers[SENT];
    MPI_Request requests[SENT];
    for (int i = 0; i < SENT; i++) pattern_write(buffers[i] = memory_new(MANAGED, SIZE), 8 * i + rank);
    pass_pattern_on(DEVICE, SIZE, 0);
    if (rank == 1) {
        MPI_Barrier(WORLD), MPI_Barrier(WORLD);
        for (int i = SENT; i--;) {
            MPI_Recv(buffers[i].at, SIZE, MPI_BYTE, 0, i, WORLD, MPI_STATUS_IGNORE);
            CHECK_PATTERN(buffers[i], 8 * i);
        }
        return;
    }
    MPI_Status status;
    int was_cancelled;
    MPI_Isend(buffers[0].at, SIZE, MPI_BYTE, 1, SENT, WORLD, &requests[0]);
    MPI_Cancel(&requests[0]), MPI_Wait(&requests[0], &status), MPI_Test_cancelled(&status, &was_cancelled);
    CHECK(was_cancelled);
    uint64_t moved = cuda.standin_traffic ? -cuda.standin_traffic(0, 0) : 0;
    for (int i = 0; i < SENT; i++) MPI_Isend(buffers[i].at, SIZE, MPI_BYTE, 1, i, WORLD, &requests[i]);
    MPI_Barrier(WORLD); /* its message follows their envelopes */
    /* A copy reads and writes. */
    if (cuda.standin_traffic) CHECK_EQ((moved + cuda.standin_traffic(0, 0)) / (2 * SIZE), AHEAD);
    MPI_Barrier(WORLD);
    MPI_Waitall(SENT, requests, MPI_STATUSES_IGNORE);
}

/* With a GPU for each rank, a pair's messages involve no other GPU, as worker or as memory. */
static void pairs_keep_to_themselves(void) {
    messages();
    MPI_Barrier(WORLD);
    uint64_t payload = MESSAGES * (uint64_t)atoi(scenario_words[2]), flags_and_tables = 65536;
    for (int owner = 0; owner < ranks; owner++)
        if (owner / 2 != rank / 2) CHECK_EQ(cuda.standin_traffic(rank, owner), 0);
    if (among_senders(rank)) CHECK(work_of(rank) >= payload);
    else CHECK(work_of(rank) < flags_and_tables);
    CHECK_EQ(cuda.standin_contexts(), 1 << rank);
}

/* In a collective where all have the same to do, no GPU does much more than its share. */
static void shares_are_even(void) {
    const size_t size = 4 << 20;
    Kind kind = kind_named(scenario_words[0]);
    Memory out = memory_new(kind, size), in = memory_new(kind, size);
    pattern_write(out, 0);
    for (int reduces = 0; reduces < 2; reduces++) {
        CU(cuCtxSynchronize());
        MPI_Barrier(WORLD);
        uint64_t mine = -work_of(rank), all;
        MPI_Barrier(WORLD);
        if (reduces) MPI_Allreduce(out.at, in.at, size / 4, MPI_UINT32_T, MPI_MAX, WORLD);
        else MPI_Alltoall(out.at, size / ranks, MPI_BYTE, in.at, size / ranks, MPI_BYTE, WORLD);
        MPI_Barrier(WORLD);
        mine += work_of(rank);
        MPI_Allreduce(&mine, &all, 1, MPI_UINT64_T, MPI_SUM, WORLD);
        CHECK(all >= 2 * size * ranks);
        if (2 * mine * ranks > 3 * all) FAIL("this GPU moved %.0f%% of the bytes", 100.0 * mine / all);
    }
    CHECK_PATTERN(in, 0);
    CHECK_EQ(cuda.standin_contexts(), 1 << rank);
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"messages", messages},
                                  {"staged-ahead", staged_ahead},
                                  {"alltoall", alltoall},
                                  {"pairs-keep-to-themselves", pairs_keep_to_themselves},
                                  {"shares-are-even", shares_are_even}};
    (void)argc;
    return run_on_gpu(find_scenario(argv, scenarios, LENGTH(scenarios)));
}
