/* Messages from pool memory, which ranks that take turns on a GPU deposit in shared memory unasked. */
#include "../support/streams.h"

enum { SIZE = 100 << 10 };

static int receive(Memory memory, size_t size, int tag) {
    return MPI_Recv(memory.at, size, MPI_BYTE, previous, tag, WORLD, MPI_STATUS_IGNORE);
}

/* The first are over before any receive, so their buffers are spoilt then. Those that find the room full are offered. */
static void more_than_fit(void) {
    enum { MESSAGES = 30, AHEAD = 15 };
    Memory out[MESSAGES], in[KINDS];
    MPI_Request requests[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) out[i] = memory_new(POOL, SIZE);
    for (Kind kind = 0; kind < KINDS; kind++) in[kind] = memory_new(kind, SIZE);
    for (int round = 0; round < 3; round++) {
        MPI_Barrier(WORLD); /* nothing is deposited for a rank that has sent nothing */
        for (int i = 0; i < MESSAGES; i++) {
            pattern_write(out[i], round * MESSAGES + i);
            MPI_Isend(out[i].at, SIZE, MPI_BYTE, next, i, WORLD, &requests[i]);
        }
        MPI_Waitall(AHEAD, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < AHEAD; i++) pattern_write(out[i], 999);
        int is_complete;
        MPI_Test(&requests[MESSAGES - 1], &is_complete, MPI_STATUS_IGNORE);
        CHECK(!is_complete);
        MPI_Barrier(WORLD);
        for (int i = MESSAGES; i--;) {
            receive(in[i % KINDS], SIZE, i);
            CHECK_PATTERN(in[i % KINDS], round * MESSAGES + i);
        }
        MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    }
}

/* A receive with no room ends before the sender's copy does. That copy must not land in the next deposit. */
static void truncated(void) {
    Memory first = memory_new(POOL, SIZE), second = memory_new(POOL, SIZE);
    Memory half = memory_new(POOL, SIZE / 2), whole = memory_new(HOST, SIZE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; i < 50; i++) {
        MPI_Request request;
        pattern_write(first, 2 * i), pattern_write(second, 2 * i + 1);
        MPI_Barrier(WORLD);
        MPI_Isend(first.at, SIZE, MPI_BYTE, next, 0, WORLD, &request);
        CHECK_ERROR(receive(half, i % 2 * half.size, 0), MPI_ERR_TRUNCATE, "has 102400 bytes");
        CHECK_EQ(MPI_Send(second.at, SIZE, MPI_BYTE, next, 1, WORLD), MPI_SUCCESS);
        CHECK_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
        CHECK_EQ(receive(whole, SIZE, 1), MPI_SUCCESS);
        CHECK_PATTERN(whole, 2 * i + 1);
        if (i % 2) CHECK_PATTERN(half, 2 * i);
    }
}

/* The sender's copy fails, more often than deposits fit their room. The receive does too, and leaves its buffer alone.
   A copy that follows a failed one closely may share another call, and then both succeed. */
static void unreadable(void) {
    Memory memory = memory_new(rank == 0 ? POOL : kind_named(scenario_words[0]), SIZE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (rank == 0) cuda.standin_fail("cuMemcpyDtoHAsync_v2", 1, true);
    for (int attempts = 0, failures = 0; failures < 30; attempts++) {
        CHECK(attempts < 1000);
        pattern_write(memory, rank);
        MPI_Barrier(WORLD);
        int has_failed = rank == 0 && MPI_Send(memory.at, SIZE, MPI_BYTE, 1, 0, WORLD) != MPI_SUCCESS;
        MPI_Bcast(&has_failed, 1, MPI_INT, 0, WORLD);
        if (rank == 1 && has_failed) CHECK_ERROR(receive(memory, SIZE, 0), MPI_ERR_OTHER, "could not read its GPU buffer");
        if (rank == 1 && !has_failed) CHECK_EQ(receive(memory, SIZE, 0), MPI_SUCCESS);
        CHECK_PATTERN(memory, has_failed ? rank : 0);
        failures += has_failed;
    }
}

/* Beside a stream the send is offered, and so can be cancelled. A copy could stall behind that stream. */
static void beside_stream(void) {
    Memory memory = memory_new(POOL, SIZE);
    Queue queue = queue_new();
    MPI_Request request;
    MPI_Status status;
    int is_cancelled;
    MPI_Barrier(WORLD);
    MPI_Isend(memory.at, SIZE, MPI_BYTE, next, 0, WORLD, &request);
    MPI_Cancel(&request), MPI_Wait(&request, &status), MPI_Test_cancelled(&status, &is_cancelled);
    CHECK(is_cancelled);
    queue_free(queue);
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"more-than-fit", more_than_fit}, {"truncated", truncated},
                                  {"unreadable", unreadable}, {"beside-stream", beside_stream}};
    (void)argc;
    return run_on_gpu(find_scenario(argv, scenarios, LENGTH(scenarios)));
}
