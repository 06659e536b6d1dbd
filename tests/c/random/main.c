/* `random programs FIRST COUNT` runs the programs with those seeds. `random soak FIRST SECONDS` goes on for that long,
   and fails if the process grows. With the word "gpu", buffers are of every kind. With "spoilt" the model is wrong,
   and with "leaky" the program leaks, which must both be noticed. */
#include <malloc.h>
#include <pthread.h>

#include "random.h"

enum { MOST_THREADS = 3 };

typedef struct {
    pthread_t id;
    int seed, thread;
    MPI_Comm comm;
} Strand;

static void *run_strand(void *argument) {
    Strand *strand = argument;
    if (has_word("gpu")) CU(cuCtxSetCurrent(gpu_context));
    run_program(strand->seed, strand->thread, strand->comm);
    return NULL;
}

static void run_seed(int seed) {
    Strand strands[MOST_THREADS];
    int threads = 1 + seed % MOST_THREADS;
    for (int i = 0; i < threads; i++) {
        strands[i] = (Strand){.seed = seed, .thread = i};
        MPI_Comm_dup(WORLD, &strands[i].comm);
        if (i) CHECK_EQ(pthread_create(&strands[i].id, NULL, run_strand, &strands[i]), 0);
    }
    run_strand(strands);
    for (int i = 0; i < threads; i++) {
        if (i) pthread_join(strands[i].id, NULL);
        MPI_Comm_free(&strands[i].comm);
    }
}

static void programs(void) {
    for (int first = atoi(scenario_words[0]), i = 0; i < atoi(scenario_words[1]); i++) run_seed(first + i);
}

static void soak(void) {
    double began = MPI_Wtime(), sampled = began, seconds = atof(scenario_words[1]);
    int first = atoi(scenario_words[0]), seed = first;
    /* With a threshold that moves, glibc keeps tens of MiB of freed buffers in each thread's arena. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    for (int goes_on = true; goes_on; MPI_Bcast(&goes_on, 1, MPI_INT, 0, WORLD)) {
        run_seed(seed++);
        for (int i = 0; has_word("leaky") && i < 16; i++) CHECK(dup(0) >= 0);
        if (MPI_Wtime() > sampled + seconds / 4096) growth_sample(), sampled = MPI_Wtime();
        goes_on = MPI_Wtime() < began + seconds || seed < first + 8;
    }
    if (rank == 0) printf("%d programs in %.0f s\n", seed - first, MPI_Wtime() - began);
    growth_judge();
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"programs", programs}, {"soak", soak}};
    const Scenario *scenario = find_scenario(argv, scenarios, LENGTH(scenarios));
    if (argc < 4) FAIL("%s takes two numbers", scenario->name);
    if (has_word("gpu") && !has_word("late")) gpu_start();
    job_start(MPI_THREAD_MULTIPLE);
    if (has_word("gpu") && has_word("late")) gpu_start();
    CHECK(ranks <= MOST_RANKS);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    scenario->run();
    return MPI_Finalize();
}
