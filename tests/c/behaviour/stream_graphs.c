/* Enqueued operations in CUDA graphs. */
#include "../support/streams.h"

/* Matching happens at each replay: against ordinary calls, with wildcards, and with lengths that change. */
static void matches_anew(void) {
    Queue q = queue_new();
    Memory data = patterned(DEVICE, 4096, rank);
    MPI_Status status;
    int count;
    begin_capture(q.cuda);
    MPIX_Recv_enqueue(data.at, 4096, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, q.comm, &status);
    CUgraph graph = end_capture(q.cuda);
    for (int replay = 0; replay < 6; replay++) {
        int sender = 1 + replay % (ranks - 1), length = 4096 - 400 * replay;
        MPI_Barrier(WORLD);
        if (rank == sender) pattern_write(data, replay), MPI_Send(data.at, length, MPI_BYTE, 0, replay, q.comm);
        if (rank) continue;
        CU(cuGraphLaunch(graph, q.cuda));
        CU(cuStreamSynchronize(q.cuda));
        MPI_Get_count(&status, MPI_BYTE, &count);
        CHECK(status.MPI_SOURCE == sender && status.MPI_TAG == replay && count == length);
        CHECK_EQ(word_at(data, length / 4 - 1), pattern_word(length / 4 - 1, replay));
        if (replay) CHECK_EQ(word_at(data, length / 4), pattern_word(length / 4, replay - 1));
    }
}

/* One rank replays a graph, one captures anew each time, and the others enqueue directly. */
static void uneven(void) {
    Queue q = queue_new();
    Memory data = patterned(DEVICE, 8, 1);
    CUgraph graph = NULL;
    uint32_t expected = 1;
    for (int step = 0; step < 10; step++, expected *= ranks) {
        bool captures = rank == 1 || (rank == 0 && step == 0);
        if (captures && graph) CU(cuGraphExecDestroy(graph));
        if (captures) begin_capture(q.cuda);
        if (captures || rank > 1) MPIX_Allreduce_enqueue(MPI_IN_PLACE, data.at, 2, MPI_UINT32_T, MPI_SUM, q.comm);
        if (captures) graph = end_capture(q.cuda);
        if (graph) CU(cuGraphLaunch(graph, q.cuda));
    }
    CU(cuStreamSynchronize(q.cuda));
    CHECK_EQ(word_at(data, 0), expected);
}

/* Sends with one tag keep their order, though some are in a graph and none waits for the one before. */
static void order_kept(void) {
    Queue q = queue_new();
    Memory direct = patterned(DEVICE, 8, 1), replayed = patterned(DEVICE, 8, 2);
    enum { PAIRS = 200 };
    begin_capture(q.cuda);
    MPIX_Send_enqueue(replayed.at, 8, MPI_BYTE, next, 0, q.comm);
    CUgraph graph = end_capture(q.cuda);
    MPI_Request requests[PAIRS];
    for (int i = 0; i < PAIRS; i++) {
        MPIX_Isend_enqueue(direct.at, 8, MPI_BYTE, next, 0, q.comm, &requests[i]);
        CU(cuGraphLaunch(graph, q.cuda));
    }
    MPIX_Waitall_enqueue(PAIRS, requests, MPI_STATUSES_IGNORE);
    for (uint32_t i = 0, words[2]; i < 2 * PAIRS; i++) {
        MPI_Recv(words, 8, MPI_BYTE, previous, 0, q.comm, MPI_STATUS_IGNORE);
        CHECK_EQ(words[0], 1 + i % 2);
    }
    CU(cuStreamSynchronize(q.cuda));
}

/* A graph keeps its communicator, stream, datatype and requests after the program has freed them. */
static void keeps_objects(void) {
    Queue q = queue_new();
    Memory out = patterned(DEVICE, 4096, 99), in = patterned(DEVICE, 4096, 99);
    MPI_Datatype some;
    MPI_Request requests[2];
    MPI_Type_indexed(3, (int[]){1, 5, 2}, (int[]){0, 7, 100}, MPI_UINT32_T, &some);
    MPI_Type_commit(&some);
    MPI_Send_init(out.at, 1, some, next, 0, q.comm, &requests[0]);
    MPI_Recv_init(in.at, 1, some, previous, 0, q.comm, &requests[1]);
    begin_capture(q.cuda);
    MPIX_Startall_enqueue(2, requests);
    MPIX_Waitall_enqueue(2, requests, MPI_STATUSES_IGNORE);
    CUgraph graph = end_capture(q.cuda);
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]), MPI_Type_free(&some), queue_free(q);
    CUstream other = stream_new();
    for (int replay = 0; replay < 3; replay++) {
        pattern_launch(out, rank + replay, other);
        CU(cuGraphLaunch(graph, other));
    }
    CU(cuGraphExecDestroy(graph));
    CU(cuStreamSynchronize(other));
    CHECK_EQ(word_at(in, 101), pattern_word(101, previous + 2));
    CHECK_EQ(word_at(in, 102), pattern_word(102, 99));
}

static long resident_mib(void) {
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    return pages * getpagesize() >> 20;
}

/* Destroyed graphs give their mirrors back, and freeing the stream then unpins them. */
static void released(void) {
    enum { MIB = 32 };
    Queue q = queue_new();
    Memory data = patterned(DEVICE, MIB << 20, rank);
    MPI_Barrier(WORLD);
    long before = resident_mib(), most = before;
    for (int i = 0; i < 12; i++) {
        begin_capture(q.cuda);
        if (rank == 0) MPIX_Send_enqueue(data.at, data.size, MPI_BYTE, 1, 0, q.comm);
        else MPIX_Recv_enqueue(data.at, data.size, MPI_BYTE, 0, 0, q.comm, MPI_STATUS_IGNORE);
        CUgraph graph = end_capture(q.cuda);
        CU(cuGraphLaunch(graph, q.cuda));
        CU(cuGraphExecDestroy(graph));
        CU(cuStreamSynchronize(q.cuda));
        if (resident_mib() > most) most = resident_mib();
        usleep(30000); /* the driver reports a graph's end from a thread of its own */
    }
    usleep(200000);
    queue_free(q);
    long after = resident_mib();
    if (most < before + MIB || most > before + 5 * MIB || after > most - MIB * 3 / 4)
        FAIL("%ld MiB were resident before, %ld at most, and %ld after", before, most, after);
    CHECK_PATTERN(data, 0);
}

/* The driver knows nothing of such an address until the graph runs. */
static void allocates(void) {
    Queue q = queue_new();
    Memory inner = {.kind = POOL, .size = 4096}, in = patterned(DEVICE, 4096, 99);
    MPI_Request request;
    begin_capture(q.cuda);
    CU(cuMemAllocAsync((CUdeviceptr *)&inner.at, inner.size, q.cuda));
    pattern_launch(inner, rank, q.cuda);
    MPIX_Isend_enqueue(inner.at, 4096, MPI_BYTE, next, 0, q.comm, &request);
    MPIX_Recv_enqueue(in.at, 4096, MPI_BYTE, previous, 0, q.comm, MPI_STATUS_IGNORE);
    MPIX_Wait_enqueue(&request, MPI_STATUS_IGNORE);
    CU(cuMemFreeAsync((CUdeviceptr)inner.at, q.cuda));
    CU(cuGraphLaunch(end_capture(q.cuda), q.cuda));
    CU(cuStreamSynchronize(q.cuda));
    CHECK_PATTERN(in, previous);
}

/* Starts that follow each other share a launch, but not across a kernel that writes what they send. */
static void many_starts(void) {
    enum { STARTS = 50 };
    Queue q = queue_new();
    Memory out = patterned(DEVICE, 4 * STARTS, 99), in = patterned(DEVICE, 4 * STARTS, 99), other = patterned(DEVICE, out.size, 99);
    MPI_Request requests[2 * STARTS];
    begin_capture(q.cuda);
    for (int i = 0; i < STARTS; i++) {
        Memory source = i < 30 ? out : other;
        MPIX_Irecv_enqueue(in.at + 4 * i, 1, MPI_UINT32_T, previous, 0, q.comm, &requests[2 * i]);
        if (i % 30 == 0) pattern_launch(source, rank + i, q.cuda);
        MPIX_Isend_enqueue(source.at + 4 * i, 1, MPI_UINT32_T, next, 0, q.comm, &requests[2 * i + 1]);
    }
    MPIX_Waitall_enqueue(2 * STARTS, requests, MPI_STATUSES_IGNORE);
    CU(cuGraphLaunch(end_capture(q.cuda), q.cuda));
    CU(cuStreamSynchronize(q.cuda));
    for (int i = 0; i < STARTS; i++) CHECK_EQ(word_at(in, i), pattern_word(i, previous + i / 30 * 30));
    if (cuda.standin_calls) CHECK(cuda.standin_calls("cuLaunchKernel") < STARTS / 2);
}

/* Each receive's data is sent on by the start that shares its wait's launch. */
static void start_after_wait(void) {
    enum { HOPS = 7 };
    Queue q = queue_new();
    Memory words[HOPS + 1];
    for (int i = 0; i <= HOPS; i++) words[i] = patterned(DEVICE, 1024, 99);
    MPI_Request requests[2];
    begin_capture(q.cuda);
    for (int i = 0; i < HOPS; i++) {
        MPIX_Isend_enqueue(words[i].at, 1024, MPI_BYTE, next, 0, q.comm, &requests[0]);
        MPIX_Irecv_enqueue(words[i + 1].at, 1024, MPI_BYTE, previous, 0, q.comm, &requests[1]);
        MPIX_Waitall_enqueue(2, requests, MPI_STATUSES_IGNORE);
    }
    CUgraph graph = end_capture(q.cuda);
    for (int replay = 0; replay < 3; replay++) {
        pattern_launch(words[0], 10 * replay + rank, q.cuda);
        CU(cuGraphLaunch(graph, q.cuda));
        CU(cuStreamSynchronize(q.cuda));
        for (int i = 0; i <= HOPS; i++) CHECK_PATTERN(words[i], 10 * replay + (rank + i * (ranks - 1)) % ranks);
    }
}

/* Freeing a stream, with pinned memory to spare, does not disturb another's capture. Nor does making one. */
static void beside_capture(void) {
    Queue kept = queue_new(), freed = queue_new();
    Memory data = patterned(DEVICE, 1 << 20, rank);
    CUstream third = stream_new();
    MPIX_Allreduce_enqueue(MPI_IN_PLACE, data.at, 1 << 18, MPI_UINT32_T, MPI_MIN, freed.comm);
    CU(cuStreamSynchronize(freed.cuda));
    usleep(20000);
    begin_capture(kept.cuda);
    queue_free(freed);
    queue_free(queue_on(third, WORLD));
    CU(cuGraphExecDestroy(end_capture(kept.cuda)));
}

static void forgotten_wait(void) {
    Queue q = queue_new();
    Memory data = memory_new(DEVICE, 8);
    MPI_Request request;
    begin_capture(q.cuda);
    MPIX_Isend_enqueue(data.at, 8, MPI_BYTE, next, 0, q.comm, &request);
    CUgraph graph = end_capture(q.cuda);
    for (int replay = 0; replay < 3; replay++) CU(cuGraphLaunch(graph, q.cuda));
    CU(cuStreamSynchronize(q.cuda));
    for (;;) MPI_Barrier(WORLD);
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"start-after-wait", start_after_wait},
                                  {"matches-anew", matches_anew},   {"uneven", uneven},
                                  {"order-kept", order_kept},       {"keeps-objects", keeps_objects},
                                  {"released", released},           {"allocates", allocates},
                                  {"many-starts", many_starts},     {"beside-capture", beside_capture},
                                  {"forgotten-wait", forgotten_wait}};
    (void)argc;
    return run_on_gpu(find_scenario(argv, scenarios, LENGTH(scenarios)));
}
