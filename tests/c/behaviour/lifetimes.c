/* Memory, contexts and threads that come and go under the library. */
#include <pthread.h>
#include <signal.h>

#include "../support/job.h"

static void every_kind(uint32_t seed) {
    for (Kind kind = 0; kind < KINDS; kind++)
        for (size_t s = 0; s < LENGTH(MESSAGE_SIZES); s++) pass_pattern_on(kind, MESSAGE_SIZES[s], seed);
}

/* An address comes back as another allocation, of the same size or not, with other contents. */
static void address_reuse(void) {
    for (Kind kind = DEVICE; kind < KINDS; kind++)
        for (uint32_t round = 0; round < 8; round++)
            pass_pattern_on(kind, (size_t[]){1 << 20, 5 << 20, 40000, 1 << 20}[round / 2], 8 * round);
}

static void chunk_replaced(void) {
    Memory out = memory_new(VIRTUAL, 1 << 20), in = memory_new(VIRTUAL, 1 << 20);
    for (uint32_t round = 0; round < 4; round++) {
        pattern_write(out, rank + 8 * round);
        pass_on(out, in);
        CHECK_PATTERN(in, previous + 8 * round);
        memory_replace_last_chunk(round % 2 ? in : out);
    }
}

/* A persistent request's buffer is freed, and its address given to new memory, between two starts. */
static void persistent_reuse(void) {
    Memory out = memory_new(VIRTUAL, 1 << 20), in = memory_new(VIRTUAL, 1 << 20);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Send_init(out.at, out.size, MPI_BYTE, next, 0, WORLD, &requests[0]);
    MPI_Recv_init(in.at, in.size, MPI_BYTE, previous, 0, WORLD, &requests[1]);
    for (uint32_t round = 0; round < 3; round++) {
        memory_replace_last_chunk(out), memory_replace_last_chunk(in);
        pattern_write(out, rank + 8 * round);
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
        CHECK_PATTERN(in, previous + 8 * round);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

/* A peer's mapping keeps freed memory in use, so it has to go soon. */
static void freed_is_free(void) {
    const size_t allocation = 256 << 20, message = 1 << 20;
    Kind kind = kind_named(scenario_words[0]);
    pass_pattern_on(kind, message, 0);
    size_t before = free_bytes();
    for (uint32_t round = 0; round < 3; round++) {
        Memory whole[] = {memory_new(kind, allocation), memory_new(kind, allocation)};
        Memory out = whole[0], in = whole[1];
        out.size = in.size = message;
        pattern_write(out, rank + 8 * round);
        pass_on(out, in);
        CHECK_PATTERN(in, previous + 8 * round);
        memory_free(whole[0]), memory_free(whole[1]);
    }
    for (int tries = 0, held = 1; held; tries++) {
        size_t after = free_bytes();
        held = after + allocation / 8 < before;
        if (held && tries == 60)
            FAIL("%zu MiB are still held 3 s after they were freed", (before - after) >> 20);
        MPI_Allreduce(MPI_IN_PLACE, &held, 1, MPI_INT, MPI_LOR, WORLD);
        usleep(50000);
    }
}

static void plain_messages(uint32_t seed) {
    for (size_t s = 0; s < LENGTH(MESSAGE_SIZES); s++) {
        pass_pattern_on(DEVICE, MESSAGE_SIZES[s], seed);
        pass_pattern_on(MANAGED, MESSAGE_SIZES[s], seed);
    }
}

/* All ranks reset, then only one, then all again so that MPI_Finalize finds no context. */
static void reset(void) {
    for (uint32_t round = 0; round < 3; round++) {
        plain_messages(8 * round);
        MPI_Barrier(WORLD);
        bool resets = round != 1 || rank == 0;
        if (resets) CU(cuDevicePrimaryCtxReset_v2(gpu_device));
        pass_pattern_on(HOST, 1 << 20, round);
        if (resets && round < 2) gpu_start();
    }
}

static CUcontext current_context(void) {
    CUcontext context;
    CU(cuCtxGetCurrent(&context));
    return context;
}

/* Memory of contexts that are not the primary one, each destroyed after use. */
static void own_contexts(void) {
    for (uint32_t round = 0; round < 2; round++) {
        CUcontext context;
        CU(cuCtxCreate_v2(&context, 0, gpu_device));
        plain_messages(8 * round);
        CHECK(current_context() == context);
        MPI_Barrier(WORLD);
        CU(cuCtxDestroy_v2(context));
    }
    CU(cuCtxSetCurrent(gpu_context));
    plain_messages(50);
}

/* The context that pinned Weft's memory for both goes, while the other is in the midst of its traffic. */
static void survivor(void) {
    CUcontext first;
    CU(cuCtxCreate_v2(&first, 0, gpu_device));
    pass_pattern_on(DEVICE, 1024, 0);
    CU(cuCtxSetCurrent(gpu_context));
    pass_pattern_on(DEVICE, 1 << 20, 0);
    Memory out = memory_new(DEVICE, 1024), in = memory_new(DEVICE, 1024);
    for (uint32_t round = 0; round < 2; round++) {
        pattern_write(out, rank + round);
        /* Such a burst crosses to the host by a kernel. */
        MPI_Request requests[16];
        for (int i = 0; i < 8; i++) MPI_Isend(out.at + 128 * i, 128, MPI_BYTE, next, i, WORLD, &requests[i]);
        for (int i = 0; i < 8; i++) MPI_Irecv(in.at + 128 * i, 128, MPI_BYTE, previous, i, WORLD, &requests[8 + i]);
        MPI_Waitall(16, requests, MPI_STATUSES_IGNORE);
        CHECK_PATTERN(in, previous + round);
        if (round == 0) CU(cuCtxDestroy_v2(first));
    }
}

typedef struct {
    Memory out, in;
    CUcontext current;
} Transfer;

static void *pass_on_under(void *argument) {
    Transfer *transfer = argument;
    if (transfer->current) CU(cuCtxSetCurrent(transfer->current));
    pass_on(transfer->out, transfer->in);
    CHECK(current_context() == transfer->current);
    return NULL;
}

/* The calling thread has no context, or one that the buffers do not belong to, and keeps it that way. */
static void fresh_thread(void) {
    CUcontext other = NULL;
    if (has_word("other-context")) CU(cuCtxCreate_v2(&other, 0, gpu_device));
    CU(cuCtxSetCurrent(gpu_context));
    for (Kind kind = KINDS; kind--;)
        for (size_t s = 0; s < LENGTH(MESSAGE_SIZES); s++) {
            Transfer t = {memory_new(kind, MESSAGE_SIZES[s]), memory_new(kind, MESSAGE_SIZES[s]), other};
            pthread_t thread;
            pattern_write(t.out, rank);
            CHECK_EQ(pthread_create(&thread, NULL, pass_on_under, &t), 0);
            CHECK_EQ(pthread_join(thread, NULL), 0);
            CHECK_PATTERN(t.in, previous);
        }
}

static void *converse(void *argument) {
    int tag = (intptr_t)argument;
    CU(cuCtxSetCurrent(gpu_context));
    for (uint32_t round = 0; round < 2 * KINDS; round++) {
        size_t size = MESSAGE_SIZES[round % 2];
        Memory out = memory_new((round + tag) % KINDS, size), in = memory_new((round + rank) % KINDS, size);
        pattern_write(out, rank + 8 * tag + 64 * round);
        MPI_Sendrecv(out.at, size, MPI_BYTE, next, tag, in.at, size, MPI_BYTE, previous, tag, WORLD,
                     MPI_STATUS_IGNORE);
        CHECK_PATTERN(in, previous + 8 * tag + 64 * round);
        memory_free(out), memory_free(in);
    }
    return NULL;
}

static void many_threads(void) {
    pthread_t threads[4];
    for (intptr_t i = 0; i < 4; i++) CHECK_EQ(pthread_create(&threads[i], NULL, converse, (void *)i), 0);
    for (int i = 0; i < 4; i++) CHECK_EQ(pthread_join(threads[i], NULL), 0);
}

static void kinds(void) {
    every_kind(0);
    CHECK(current_context() == gpu_context);
}

/* A rank that shares the GPU has stopped, as at a breakpoint. Rank 0 has never met it, and does not wait for it. */
static void stopped_bystander(void) {
    Memory memory = memory_new(DEVICE, 64 << 10), copy = memory_new(DEVICE, memory.size);
    int pid = getpid();
    if (rank == 2) {
        MPI_Sendrecv(memory.at, 64, MPI_BYTE, 2, 0, copy.at, 64, MPI_BYTE, 2, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&pid, 1, MPI_INT, 1, 0, WORLD);
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
        return;
    }
    if (rank == 1) {
        MPI_Recv(&pid, 1, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
        usleep(100 * 1000);
        CHECK_EQ(kill(pid, SIGSTOP), 0);
    }
    for (uint32_t i = 0; i < 20; i++) {
        pattern_write(memory, rank ? i : 99);
        MPI_Sendrecv(NULL, 0, MPI_BYTE, !rank, 0, NULL, 0, MPI_BYTE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
        usleep(rank ? 200 : 2000);
        if (rank == 1) MPI_Send(memory.at, memory.size, MPI_BYTE, 0, 0, WORLD);
        else MPI_Recv(memory.at, memory.size, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_PATTERN(memory, i);
    }
    if (rank == 1) {
        CHECK_EQ(kill(pid, SIGCONT), 0);
        MPI_Send(NULL, 0, MPI_BYTE, 2, 0, WORLD);
    }
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"stopped-bystander", stopped_bystander},
                                  {"address-reuse", address_reuse},
                                  {"chunk-replaced", chunk_replaced},
                                  {"persistent-reuse", persistent_reuse},
                                  {"freed-is-free", freed_is_free},
                                  {"reset", reset},
                                  {"own-contexts", own_contexts},
                                  {"survivor", survivor},
                                  {"fresh-thread", fresh_thread},
                                  {"many-threads", many_threads},
                                  {"every-kind", kinds}};
    (void)argc;
    return run_on_gpu(find_scenario(argv, scenarios, LENGTH(scenarios)));
}
