/* MPI_Finalize at awkward times. */
#include "../support/streams.h"

static void traffic(Kind kind) {
    int total;
    for (size_t i = 0; i < LENGTH(MESSAGE_SIZES); i++) pass_pattern_on(kind, MESSAGE_SIZES[i], i);
    MPI_Request request;
    MPI_Iallreduce(&rank, &total, 1, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(total, ranks * (ranks - 1) / 2);
}

static void finish(void) {
    traffic(HOST);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(NULL, 0, MPI_BYTE, ranks, 0, WORLD) != MPI_SUCCESS);
    CHECK_EQ(MPI_Finalize(), MPI_SUCCESS);
    printf("finalized at exit\n");
}

/* The thread's own destructors have run by then. A handler that is older than MPI also runs after MPI's own. */
static void exit_handler(void) {
    if (has_word("older")) atexit(finish);
    if (has_word("gpu")) gpu_start();
    job_start(MPI_THREAD_SINGLE);
    if (!has_word("older")) atexit(finish);
    traffic(has_word("gpu") ? DEVICE : HOST);
}

/* It goes with mappings of other ranks' memory, staging memory and a stream's flags still in it. */
static void context_gone(void) {
    gpu_start();
    job_start(MPI_THREAD_SINGLE);
    for (Kind kind = DEVICE; kind < KINDS; kind++) pass_on(memory_new(kind, 1 << 20), memory_new(kind, 1 << 20));
    Queue queue = queue_new();
    Memory total = patterned(DEVICE, 4, 1);
    MPIX_Allreduce_enqueue(MPI_IN_PLACE, total.at, 1, MPI_UINT32_T, MPI_SUM, queue.comm);
    CU(cuStreamSynchronize(queue.cuda));
    CHECK_EQ(word_at(total, 0), ranks);
    MPI_Barrier(WORLD);
    CU(cuDevicePrimaryCtxReset_v2(gpu_device));
    finish();
}

static Memory left_over;

static void send_left_over(void) {
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Send(left_over.at, 8, MPI_BYTE, 0, 0, MPI_COMM_SELF), MPI_ERR_OTHER, "is exiting");
    finish();
}

/* A handler that is older than the driver's own runs when GPU memory is no more. */
static void driver_gone(void) {
    atexit(send_left_over);
    gpu_start();
    job_start(MPI_THREAD_SINGLE);
    left_over = memory_new(DEVICE, 8);
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"exit-handler", exit_handler}, {"context-gone", context_gone}, {"driver-gone", driver_gone}};
    (void)argc;
    find_scenario(argv, scenarios, LENGTH(scenarios))->run();
}
