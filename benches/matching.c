/* `matching host`: half a round trip, while other receives are posted or other messages wait for theirs. Those
   differ from it in their tags alone. Prints "what-COUNT microseconds". */
#include "timing.h"

enum { MOST = 10000, TIMED = MOST };

static MPI_Request requests[MOST];
static MPI_Status statuses[MOST];
static int values[MOST];

static void round_trips(const void *source, int runs) {
    for (int i = 0; i < runs; i++) {
        int value = -1;
        if (rank == 0) MPI_Send(&i, 1, MPI_INT, 1, TIMED, WORLD);
        MPI_Recv(&value, 1, MPI_INT, *(const int *)source, TIMED, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, TIMED, WORLD);
        CHECK_EQ(value, i);
    }
}

static void with_posted(const char *name, int count, int source) {
    for (int tag = 0; tag < count; tag++) {
        values[tag] = -1;
        MPI_Irecv(&values[tag], 1, MPI_INT, source, tag, WORLD, &requests[tag]);
    }
    double seconds = measure(round_trips, &source) / 2;
    for (int tag = 0; tag < count; tag++) MPI_Send(&tag, 1, MPI_INT, next, tag, WORLD);
    MPI_Waitall(count, requests, statuses);
    for (int tag = 0; tag < count; tag++) CHECK_EQ(values[tag], tag);
    print_count(name, count, seconds);
}

static void with_unexpected(const char *name, int count, int source) {
    for (int tag = 0; tag < count; tag++) {
        values[tag] = tag;
        MPI_Isend(&values[tag], 1, MPI_INT, next, tag, WORLD, &requests[tag]);
    }
    double seconds = measure(round_trips, &source) / 2;
    for (int tag = 0, value; tag < count; tag++) {
        MPI_Recv(&value, 1, MPI_INT, source, tag, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(value, tag);
    }
    MPI_Waitall(count, requests, statuses);
    print_count(name, count, seconds);
}

int main(void) {
    job_start(MPI_THREAD_SINGLE);
    CHECK_EQ(ranks, 2);
    const int counts[] = {10, MOST};
    for (size_t i = 0; i < LENGTH(counts); i++) with_posted("posted", counts[i], next);
    for (size_t i = 0; i < LENGTH(counts); i++) with_posted("posted-any", counts[i], MPI_ANY_SOURCE);
    for (size_t i = 0; i < LENGTH(counts); i++) with_unexpected("unexpected", counts[i], next);
    for (size_t i = 0; i < LENGTH(counts); i++) with_unexpected("unexpected-any", counts[i], MPI_ANY_SOURCE);
    return MPI_Finalize();
}
