/* `threads KIND`: the rate of 8-byte messages from the first rank to the second, with each thread on a communicator
   of its own. Prints "threads-COUNT microseconds" for one message, taking all threads' together. */
#include <pthread.h>

#include "timing.h"

enum { MOST = 8, WINDOW = 64, APART = 4096 };

static MPI_Comm comms[MOST];
static Memory places; /* a window's messages for each thread */
static pthread_barrier_t start, finish;
static int windows; /* in the next batch; none ends the threads */

static void send_windows(int thread) {
    MPI_Request requests[WINDOW];
    MPI_Status statuses[WINDOW];
    for (int window = 0; window < windows; window++) {
        for (int i = 0; i < WINDOW; i++) {
            char *place = places.at + thread * APART + 8 * i;
            if (rank == 0) MPI_Isend(place, 8, MPI_BYTE, 1, i, comms[thread], &requests[i]);
            else MPI_Irecv(place, 8, MPI_BYTE, 0, i, comms[thread], &requests[i]);
        }
        MPI_Waitall(WINDOW, requests, statuses);
        if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, comms[thread], MPI_STATUS_IGNORE);
        else MPI_Send(NULL, 0, MPI_BYTE, 0, 0, comms[thread]);
    }
}

static void *work(void *thread) {
    while (pthread_barrier_wait(&start), windows) {
        send_windows((intptr_t)thread);
        pthread_barrier_wait(&finish);
    }
    return NULL;
}

static void batch(const void *unused, int runs) {
    (void)unused;
    windows = 16 * runs;
    pthread_barrier_wait(&start);
    pthread_barrier_wait(&finish);
}

static void check(int threads) {
    static uint32_t image[MOST * APART / 4];
    memory_read(places, 0, image, places.size);
    for (size_t i = 0; i < LENGTH(image); i++) {
        bool has_travelled = 4 * i / APART < (size_t)threads && 4 * i % APART < 8 * WINDOW;
        CHECK_EQ(image[i], pattern_word(i, has_travelled ? 0 : rank));
    }
}

static void row(int count) {
    pthread_t threads[MOST];
    pattern_write(places, rank);
    pthread_barrier_init(&start, NULL, count + 1), pthread_barrier_init(&finish, NULL, count + 1);
    for (intptr_t i = 0; i < count; i++) CHECK_EQ(pthread_create(&threads[i], NULL, work, (void *)i), 0);
    double seconds = measure(batch, NULL) / (16 * WINDOW * count);
    windows = 0;
    pthread_barrier_wait(&start);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&start), pthread_barrier_destroy(&finish);
    check(count);
    print_count("threads", count, seconds);
}

int main(int argc, char **argv) {
    Kind kind = start_with_kind(argc, argv, MPI_THREAD_MULTIPLE);
    CHECK_EQ(ranks, 2);
    places = memory_new(kind, MOST * APART);
    for (int i = 0; i < MOST; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (int count = 1; count <= MOST; count *= 2) row(count);
    return MPI_Finalize();
}
