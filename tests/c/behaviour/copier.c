/* `copier works|absent`: long host copies of every form are right, whichever thread makes them. */
#include <dirent.h>
#include <signal.h>
#include <sys/mman.h>

#include "../support/job.h"

enum { LONG = (10 << 20) + 4100, ROWS = 20000, PITCH = 64, ROUNDS = 10 };

static int copiers(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
        char path[300], name[32] = "";
        snprintf(path, sizeof path, "/proc/self/task/%s/comm", task->d_name);
        FILE *file = fopen(path, "r");
        if (file) count += fgets(name, sizeof name, file) && !strcmp(name, "weft-copier\n"), fclose(file);
    }
    closedir(tasks);
    return count;
}

static void contiguous(Memory out, Memory in, uint32_t seed) {
    pattern_write(out, seed + rank);
    pass_on(out, in);
    CHECK_PATTERN(in, seed + previous);
    MPI_Sendrecv(out.at, LONG, MPI_BYTE, rank, 0, in.at, LONG, MPI_BYTE, rank, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_PATTERN(in, seed + rank);
    MPI_Bcast(in.at, LONG, MPI_BYTE, ranks - 1, WORLD);
    CHECK_PATTERN(in, seed + ranks - 1);
}

/* One word of each row is short enough to be deposited, and eight are not. */
static void strided(Memory out, Memory in, int width, uint32_t seed) {
    MPI_Datatype rows;
    MPI_Type_vector(ROWS, width, PITCH, MPI_UINT32_T, &rows), MPI_Type_commit(&rows);
    pattern_write(out, seed + rank), pattern_write(in, 0);
    MPI_Sendrecv(out.at, 1, rows, next, 0, in.at, 1, rows, previous, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < LONG / 4; i++) {
        bool has_travelled = i / PITCH < ROWS && i % PITCH < width;
        CHECK_EQ(((uint32_t *)in.at)[i], pattern_word(i, has_travelled ? seed + previous : 0));
    }
    MPI_Type_free(&rows);
}

static void open_page(int signal, siginfo_t *fault, void *context) {
    uintptr_t page = (uintptr_t)fault->si_addr / getpagesize() * getpagesize();
    (void)signal, (void)context;
    if (mprotect((void *)page, 1, PROT_READ | PROT_WRITE)) abort();
}

/* A checkpointer finds the pages that change by protecting them. */
static void into_protected_pages(Memory out) {
    Memory in = out;
    in.at = mmap(NULL, LONG, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, NULL);
    pattern_write(out, 7);
    MPI_Sendrecv(out.at, LONG, MPI_BYTE, rank, 0, in.at, LONG, MPI_BYTE, rank, 0, WORLD, MPI_STATUS_IGNORE);
    signal(SIGSEGV, SIG_DFL);
    CHECK_PATTERN(in, 7);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    job_start(MPI_THREAD_SINGLE);
    pass_pattern_on(HOST, 256 << 10, 0);
    CHECK_EQ(copiers(), 0);
    Memory out = memory_new(HOST, LONG), in = memory_new(HOST, LONG);
    for (uint32_t seed = 100; seed <= 100 * ROUNDS; seed += 100)
        contiguous(out, in, seed), strided(out, in, 1, seed), strided(out, in, 8, seed);
    into_protected_pages(out);
    CHECK_EQ(copiers(), !strcmp(argv[1], "works"));
    MPI_Finalize();
    /* The kernel lists a thread for a moment after it has been joined. */
    for (int i = 0; i < 1000 && copiers(); i++) usleep(1000);
    CHECK_EQ(copiers(), 0);
    return 0;
}
