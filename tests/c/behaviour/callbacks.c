/* MPI calls from the driver's callback thread, where every CUDA call is refused. */
#include <stdatomic.h>

#include "../support/job.h"

typedef struct {
    enum { SEND, ISEND, RECV, IRECV, IALLREDUCE } call;
    Memory memory;
    MPI_Request request;
    atomic_bool returned;
} Errand;

static CUstream stream;

static void run_errand(void *argument) {
    Errand *e = argument;
    char *at = e->memory.at;
    int size = e->memory.size;
    CUcontext context;
    CU_RETURNS(CUDA_NOT_PERMITTED, cuCtxGetCurrent(&context));
    e->request = MPI_REQUEST_NULL;
    switch (e->call) {
        case SEND: MPI_Send(at, size, MPI_BYTE, 1, 0, WORLD); break;
        case ISEND: MPI_Isend(at, size, MPI_BYTE, 1, 0, WORLD, &e->request); break;
        case RECV: MPI_Recv(at, size, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE); break;
        case IRECV: MPI_Irecv(at, size, MPI_BYTE, 0, 0, WORLD, &e->request); break;
        case IALLREDUCE:
            MPI_Iallreduce(MPI_IN_PLACE, at, size / 4, MPI_UINT32_T, MPI_BXOR, WORLD, &e->request);
    }
    e->returned = true;
}

static void send_on_errand(Errand *errand) {
    CU(cuLaunchHostFunc(stream, run_errand, errand));
    while (!errand->returned) usleep(100);
}

/* The data comes from a kernel just before the callback, as from an application's pack kernel. */
static Memory made_on_stream(Kind kind, size_t size, uint32_t seed) {
    Memory memory = memory_new(kind, size);
    if (kind == HOST) pattern_write(memory, seed);
    else pattern_launch(memory, seed, stream);
    return memory;
}

static void for_each_message(void (*test)(Kind, size_t)) {
    if (has_word("own-stream")) CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    /* Device memory first, so that the job's very first message needs the driver. */
    for (int i = 0; i < KINDS; i++)
        for (size_t s = 0; s < LENGTH(MESSAGE_SIZES); s++) test((DEVICE + i) % KINDS, MESSAGE_SIZES[s]);
}

static void blocking_once(Kind kind, size_t size) {
    Errand errand = {.call = rank ? RECV : SEND, .memory = made_on_stream(kind, size, rank)};
    send_on_errand(&errand);
    CU(cuStreamSynchronize(stream));
    CHECK_PATTERN(errand.memory, 0);
}

/* A later call with the same envelope, from the main thread, must not overtake the callback's. */
static void ordered_once(Kind kind, size_t size) {
    Errand errand = {.call = rank ? IRECV : ISEND, .memory = made_on_stream(kind, size, 10 + rank)};
    Memory later = memory_new(HOST, size);
    pattern_write(later, 20 + rank);
    send_on_errand(&errand);
    if (rank) MPI_Recv(later.at, size, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    else MPI_Send(later.at, size, MPI_BYTE, 1, 0, WORLD);
    MPI_Wait(&errand.request, MPI_STATUS_IGNORE);
    CHECK_PATTERN(errand.memory, 10);
    CHECK_PATTERN(later, 20);
}

static bool holds_last_word(Memory memory, uint32_t seed) {
    uint32_t word;
    memory_read(memory, memory.size - 4, &word, 4);
    return word == pattern_word(memory.size / 4 - 1, seed);
}

/* Neither main thread calls MPI until the data is there. The receiver tells the sender through a file. */
static void unattended_once(Kind kind, size_t size) {
    char arrived[64];
    snprintf(arrived, sizeof arrived, "arrived-%d-%d-%zu", getppid(), kind, size);
    Errand errand = {.call = rank ? IRECV : ISEND, .memory = made_on_stream(kind, size, rank)};
    send_on_errand(&errand);
    double limit = seconds_on(CLOCK_MONOTONIC) + 20;
    while (rank ? !holds_last_word(errand.memory, 0) : unlink(arrived) != 0) {
        if (seconds_on(CLOCK_MONOTONIC) > limit)
            FAIL("%zu bytes of %s memory never moved", size, KIND_NAMES[kind]);
        usleep(500);
    }
    if (rank) fclose(fopen(arrived, "w"));
    MPI_Wait(&errand.request, MPI_STATUS_IGNORE);
    CHECK_PATTERN(errand.memory, 0);
}

static void collective_once(Kind kind, size_t size) {
    Errand errand = {.call = IALLREDUCE, .memory = made_on_stream(kind, size, rank)};
    send_on_errand(&errand);
    MPI_Wait(&errand.request, MPI_STATUS_IGNORE);
    uint32_t *words = malloc(size);
    memory_read(errand.memory, 0, words, size);
    for (size_t i = 0; i < size / 4; i++) CHECK_EQ(words[i], pattern_word(i, 0) ^ pattern_word(i, 1));
    free(words);
}

/* The main thread is inside a blocking receive, for the echo, while the callback's blocking send runs. */
static void beside_main_once(Kind kind, size_t size) {
    Memory in = memory_new(kind, size);
    Errand errand = {.call = SEND, .memory = made_on_stream(kind, size, 5)};
    if (rank == 0) CU(cuLaunchHostFunc(stream, run_errand, &errand));
    else CU(cuStreamSynchronize(stream));
    MPI_Recv(in.at, size, MPI_BYTE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(in.at, size, MPI_BYTE, 0, 0, WORLD);
    CU(cuStreamSynchronize(stream));
    CHECK_PATTERN(in, 5);
}

static void make_ready(void *request) { MPI_Pready(0, *(MPI_Request *)request); }

static void partition_once(Kind kind, size_t size) {
    Memory memory = made_on_stream(kind, size, rank);
    MPI_Request request;
    CU(cuStreamSynchronize(stream));
    if (rank == 0) MPI_Psend_init(memory.at, 1, size, MPI_BYTE, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(memory.at, 1, size, MPI_BYTE, 0, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0) CU(cuLaunchHostFunc(stream, make_ready, &request));
    CU(cuStreamSynchronize(stream));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    CHECK_PATTERN(memory, 0);
}

static void partition(void) { for_each_message(partition_once); }
static void blocking(void) { for_each_message(blocking_once); }
static void ordered(void) { for_each_message(ordered_once); }
static void unattended(void) { for_each_message(unattended_once); }
static void collective(void) { for_each_message(collective_once); }
static void beside_main(void) { for_each_message(beside_main_once); }

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"blocking", blocking},
                                  {"ordered", ordered},
                                  {"unattended", unattended},
                                  {"collective", collective},
                                  {"partition", partition},
                                  {"beside-main", beside_main}};
    (void)argc;
    return run_on_gpu(find_scenario(argv, scenarios, LENGTH(scenarios)));
}
