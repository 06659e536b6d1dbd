/* How the benchmarks time what they run. */
#ifndef WEFT_BENCHES_TIMING_H
#define WEFT_BENCHES_TIMING_H

#include "../tests/c/support/job.h"

enum { SAMPLES = 9 };

/* Runs something a number of times, and returns when all of that has ended. */
typedef void Batch(const void *what, int runs);

/* The slowest rank's seconds for one run. */
static inline double time_runs(Batch *batch, const void *what, int runs) {
    MPI_Barrier(WORLD);
    double start = MPI_Wtime();
    batch(what, runs);
    double own = (MPI_Wtime() - start) / runs, slowest;
    MPI_Allreduce(&own, &slowest, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return slowest;
}

static inline int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median of samples of about 20 ms each. */
static inline double measure(Batch *batch, const void *what) {
    time_runs(batch, what, 2);
    int runs = 1 + 0.02 / (time_runs(batch, what, 2) + 1e-6), count = runs > 1 ? SAMPLES : 3;
    double samples[SAMPLES];
    for (int i = 0; i < count; i++) samples[i] = time_runs(batch, what, runs);
    qsort(samples, count, sizeof *samples, by_value);
    return samples[count / 2];
}

static inline void print_time(const char *name, int number, const char *unit, double seconds) {
    if (rank == 0) printf("%s-%d%s %.4f\n", name, number, unit, seconds * 1e6);
    fflush(stdout);
}

static inline void print_row(const char *name, int bytes, double seconds) {
    int scale = bytes % (1 << 20) == 0 ? 2 : bytes % (1 << 10) == 0;
    const char *units[] = {"B", "KiB", "MiB"};
    print_time(name, bytes >> 10 * scale, units[scale], seconds);
}

static inline void print_count(const char *name, int count, double seconds) { print_time(name, count, "", seconds); }

/* Starts MPI, after the GPU if the program's argument names a kind of memory that needs one. */
static inline Kind start_with_kind(int argc, char **argv, int thread_level) {
    Kind kind = kind_named(argc > 1 ? argv[1] : "host");
    if (kind != HOST) gpu_start();
    job_start(thread_level);
    return kind;
}

#endif
