/* `start`: an empty program, which starts MPI and ends it. Prints the microseconds from the moment in $LAUNCHED, in
   nanoseconds since 1970, until the first rank has finalized.

   `start memory` instead has every rank exchange a message with every other, and prints the KiB that the largest holds
   before and after. Shared pages count in full. */
#include "../tests/c/support/usage.h"
#include "timing.h"

static void print_memory(const char *when) {
    MPI_Barrier(WORLD);
    long own = proc_kib("/proc/self/smaps_rollup", "Rss"), most;
    MPI_Reduce(&own, &most, 1, MPI_LONG, MPI_MAX, 0, WORLD);
    if (rank == 0) printf("%s-%d %ld\n", when, ranks, most);
}

int main(int argc, char **argv) {
    job_start(MPI_THREAD_SINGLE);
    if (argc > 1 && !strcmp(argv[1], "memory")) {
        print_memory("idle");
        for (int distance = 1; distance < ranks; distance++) {
            int source = (rank + ranks - distance) % ranks, value;
            MPI_Sendrecv(&rank, 1, MPI_INT, (rank + distance) % ranks, 0, &value, 1, MPI_INT, source, 0, WORLD,
                         MPI_STATUS_IGNORE);
            CHECK_EQ(value, source);
        }
        print_memory("connected");
        return MPI_Finalize();
    }
    MPI_Finalize();
    CHECK(getenv("LAUNCHED"));
    print_count("start", ranks, seconds_on(CLOCK_REALTIME) - 1e-9 * atoll(getenv("LAUNCHED")));
}
