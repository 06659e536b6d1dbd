/* Promises that need no GPU. */
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "../support/job.h"

static void host_traffic(void) {
    for (size_t i = 0; i < LENGTH(MESSAGE_SIZES); i++) pass_pattern_on(HOST, MESSAGE_SIZES[i], i);
    int total;
    MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQ(total, ranks * (ranks - 1) / 2);
}

/* The driver is there to be found, as in a program linked to CUDA that takes its CPU path. */
static void never_initialises_cuda(void) {
    gpu_load();
    job_start(MPI_THREAD_MULTIPLE);
    host_traffic();
    MPI_Finalize();
    CHECK_EQ(cuda.standin_calls("cuInit"), 0);
}

static void makes_no_context(void) {
    unsigned flags;
    int active;
    gpu_load();
    CU(cuInit(0));
    job_start(MPI_THREAD_SINGLE);
    host_traffic();
    CU(cuDevicePrimaryCtxGetState(0, &flags, &active));
    CHECK(!active);
    MPI_Finalize();
    if (cuda.standin_contexts) CHECK_EQ(cuda.standin_contexts(), 0);
}

static void reports_support(void) {
    const char *setting = getenv("WEFT_GPU");
    int flag = -1;
    job_start(MPI_THREAD_SINGLE);
    int answer = MPIX_Query_cuda_support();
    MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &flag);
    CHECK_EQ(answer, dlopen("libcuda.so.1", RTLD_NOW) && !(setting && !strcmp(setting, "off")));
    CHECK_EQ(flag, answer);
    MPI_Finalize();
}

/* The driver that is loaded lacks most calls. Memory that the CPU cannot read stands for a GPU's. */
static void ancient_driver(void) {
    char path[4096], *folder = path + readlink("/proc/self/exe", path, 4000);
    while (*--folder != '/') continue;
    strcpy(folder, "/doctor/libcuda.so.1");
    CHECK(dlopen(path, RTLD_NOW));
    job_start(MPI_THREAD_SINGLE);
    host_traffic();
    void *elsewhere = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Send(elsewhere, 8, MPI_BYTE, next, 0, WORLD), MPI_ERR_OTHER, "CUDA 11.4 or later");
    MPI_Finalize();
}

static void waits_idly(void) {
    int value = 0;
    job_start(MPI_THREAD_SINGLE);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        sleep(5);
        MPI_Send(&(int){42}, 1, MPI_INT, 1, 0, WORLD);
    } else {
        double wall = -seconds_on(CLOCK_MONOTONIC), busy = -seconds_on(CLOCK_PROCESS_CPUTIME_ID);
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        wall += seconds_on(CLOCK_MONOTONIC), busy += seconds_on(CLOCK_PROCESS_CPUTIME_ID);
        CHECK_EQ(value, 42);
        printf("waiting %.1f s took %.2f%% of a core\n", wall, 100 * busy / wall);
        CHECK(wall > 4 && busy < 0.05 * wall);
    }
    MPI_Finalize();
}

static void crowded_barriers(void) {
    job_start(MPI_THREAD_SINGLE);
    MPI_Barrier(WORLD);
    double start = seconds_on(CLOCK_MONOTONIC);
    for (int i = 0; i < 10000; i++) MPI_Barrier(WORLD);
    double elapsed = seconds_on(CLOCK_MONOTONIC) - start;
    if (rank == 0) printf("10,000 barriers on %d ranks took %.2f s\n", ranks, elapsed);
    CHECK(elapsed < 10);
    MPI_Finalize();
}

/* The others wait for rank 1 for ever, so only the library or the launcher can end the job. */
static void dead_rank(void) {
    job_start(MPI_THREAD_SINGLE);
    MPI_Barrier(WORLD);
    if (rank == 1 && has_word("killed")) raise(SIGKILL);
    if (rank == 1) _exit(0);
    MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}

/* Children that exit, that run another program and that outlive a transfer, with messages in flight. */
static void forks(void) {
    Kind kind = kind_named(scenario_words[0]);
    if (kind != HOST) gpu_start();
    job_start(MPI_THREAD_SINGLE);
    for (size_t i = 0; i < LENGTH(MESSAGE_SIZES); i++) {
        Memory out = memory_new(kind, MESSAGE_SIZES[i]), in = memory_new(kind, MESSAGE_SIZES[i]);
        MPI_Request requests[2];
        MPI_Status statuses[2];
        int leash[2], status;
        pattern_write(out, rank);
        MPI_Irecv(in.at, in.size, MPI_BYTE, previous, 0, WORLD, &requests[0]);
        MPI_Isend(out.at, out.size, MPI_BYTE, next, 0, WORLD, &requests[1]);
        CHECK(pipe(leash) == 0);
        pid_t child = fork();
        if (child == 0) {
            close(leash[1]);
            if (kind == HOST) memset(out.at, 0, out.size), memset(in.at, 0, in.size);
            exit(read(leash[0], &status, 1) == 0 ? 7 : 1);
        }
        CHECK_EQ(system("exit 0"), 0);
        MPI_Waitall(2, requests, statuses);
        close(leash[0]), close(leash[1]);
        CHECK_EQ(waitpid(child, &status, 0), child);
        CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 7);
        CHECK_PATTERN(in, previous);
        pass_pattern_on(kind, MESSAGE_SIZES[i], 100);
    }
    MPI_Finalize();
}

/* The receiver wants the last of many sends first, far beyond any room for eager messages. */
static void last_first(void) {
    enum { MESSAGES = 5000, WORDS = 1024 };
    static MPI_Request requests[MESSAGES];
    static int out[MESSAGES][WORDS], in[WORDS];
    job_start(MPI_THREAD_SINGLE);
    for (int i = 0; i < MESSAGES; i++) {
        out[i][0] = out[i][WORDS - 1] = i + rank;
        MPI_Isend(out[i], WORDS, MPI_INT, next, i, WORLD, &requests[i]);
    }
    for (int i = MESSAGES; i--;) {
        MPI_Recv(in, WORDS, MPI_INT, previous, i, WORLD, MPI_STATUS_IGNORE);
        CHECK(in[0] == i + previous && in[WORDS - 1] == i + previous);
    }
    for (int i = 0; i < MESSAGES; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    MPI_Finalize();
}

/* A rank with an offer of its own out reads the other's message as it arrives, if that fits. */
static void exchange(int size, int room, uint32_t seed) {
    Memory out = memory_new(HOST, size), in = memory_new(HOST, size + 64);
    MPI_Status status;
    int count;
    pattern_write(out, seed + rank), pattern_write(in, 0);
    int code = MPI_Sendrecv(out.at, size, MPI_BYTE, next, seed, in.at, room, MPI_BYTE, previous, MPI_ANY_TAG, WORLD, &status);
    if (room < size) {
        CHECK_ERROR(code, MPI_ERR_TRUNCATE, "holds only");
    } else {
        MPI_Get_count(&status, MPI_BYTE, &count);
        CHECK(code == MPI_SUCCESS && count == size && status.MPI_TAG == (int)seed && status.MPI_SOURCE == previous);
    }
    for (int i = 0; i < (int)in.size / 4; i++)
        CHECK_EQ(((uint32_t *)in.at)[i], pattern_word(i, 4 * i < size && 4 * i < room ? seed + previous : 0));
    memory_free(out), memory_free(in);
}

static void exchanges(void) {
    const int sizes[] = {(16 << 10) + 4, 100000, 256 << 10, (256 << 10) + 4};
    job_start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (uint32_t seed = 10; seed <= 100; seed += 10)
        for (size_t i = 0; i < LENGTH(sizes); i++)
            for (int spare = -4; spare <= 4; spare += 4) exchange(sizes[i], sizes[i] + spare, seed);
    MPI_Finalize();
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {
        {"never-initialises-cuda", never_initialises_cuda},
        {"makes-no-context", makes_no_context},
        {"reports-support", reports_support},
        {"ancient-driver", ancient_driver},
        {"waits-idly", waits_idly},
        {"crowded-barriers", crowded_barriers},
        {"dead-rank", dead_rank},
        {"fork", forks},
        {"last-first", last_first},
        {"exchanges", exchanges},
    };
    (void)argc;
    find_scenario(argv, scenarios, LENGTH(scenarios))->run();
}
