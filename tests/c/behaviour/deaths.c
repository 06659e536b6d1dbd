/* `deaths CALL WAY`: all ranks make a call again and again, and in the middle of that rank 1 ends. Only the library or
   the launcher can end the others. With the word "nobody", all go on until they are ended from outside. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

#include "../support/streams.h"

enum { BYTES = 1 << 20 };
static Memory out, in;

static void die(void) {
    printf("rank 1 has said its last words\n");
    fflush(stdout);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (has_word("killed")) kill(getpid(), SIGKILL);
    if (has_word("crashes")) abort();
    if (has_word("aborts")) MPI_Abort(WORLD, 7);
    exit(0);
}

static void *die_soon(void *unused) {
    usleep(20000 + getpid() % 20000);
    die();
    return unused;
}

static void messages(void) { pass_on(out, in); }
static void barrier(void) { MPI_Barrier(WORLD); }
static void allreduce(void) { MPI_Allreduce(out.at, in.at, BYTES / 4, MPI_UINT32_T, MPI_SUM, WORLD); }
static void probe(void) { MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE); }

static void split(void) {
    MPI_Comm comm;
    MPI_Comm_split(WORLD, 0, -rank, &comm);
    MPI_Comm_free(&comm);
}

/* Rank 1 will often hold the lock, or be the target. */
static void lock(void) {
    MPI_Win window;
    MPI_Win_create(in.at, BYTES, 1, MPI_INFO_NULL, WORLD, &window);
    for (int target = 0;; target = !target) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
        MPI_Put(out.at, BYTES, MPI_BYTE, target, 0, BYTES, MPI_BYTE, window);
        MPI_Win_unlock(target, window);
    }
}

static void file(void) {
    MPI_File file;
    MPI_File_open(WORLD, "deaths.data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_ordered(file, out.at, 4096, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

/* The driver may shut down under the program's own call too. That must not end the job, since the library is on trial. */
static void stream(void) {
    for (Queue queue = queue_new();;) {
        MPIX_Allreduce_enqueue(out.at, in.at, 1024, MPI_UINT32_T, MPI_SUM, queue.comm);
        int status = cuda.cuStreamSynchronize(queue.cuda);
        if (status != CUDA_DEINITIALIZED) CHECK_EQ(status, CUDA_SUCCESS);
    }
}

static void finalize(void) {
    if (rank == 1) pause();
    exit(MPI_Finalize());
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"init", barrier}, {"messages", messages}, {"barrier", barrier}, {"allreduce", allreduce},
                                  {"probe", probe},  {"split", split},       {"lock", lock},       {"file", file},
                                  {"stream", stream}, {"finalize", finalize}};
    const Scenario *scenario = find_scenario(argv, scenarios, LENGTH(scenarios));
    bool is_doomed = !strcmp(getenv("PMI_RANK"), "1") && !has_word("nobody");
    pthread_t thread;
    (void)argc;
    if (has_word("gpu")) gpu_start();
    if (is_doomed && scenario == scenarios) die_soon(NULL);
    job_start(MPI_THREAD_MULTIPLE);
    out = memory_new(has_word("gpu") ? DEVICE : HOST, BYTES), in = memory_new(out.kind, BYTES);
    if (is_doomed) pthread_create(&thread, NULL, die_soon, NULL);
    if (has_word("nobody")) messages(), printf("process %d\n", getpid()), fflush(stdout);
    for (;;) scenario->run();
}
