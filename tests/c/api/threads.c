// ranks: 1 2
#include <pthread.h>
#include <unistd.h>

#include "common.h"

enum { THREADS = 4, ROUNDS = 100, WINDOW = 40 };

/* Makes and frees handles of several types while the other threads do, and checks what arrives. */
static void *churn(void *own) {
    int is_main;
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    for (int round = 0; round < ROUNDS; round++) {
        int out[WINDOW], in[WINDOW], total;
        MPI_Request requests[2 * WINDOW];
        MPI_Datatype type;
        MPI_Comm comm;
        MPI_Comm_dup(*(MPI_Comm *)own, &comm);
        MPI_Type_contiguous(1, MPI_INT, &type);
        MPI_Type_commit(&type);
        for (int i = 0; i < WINDOW; i++) {
            out[i] = round * i + rank;
            MPI_Irecv(&in[i], 1, type, left, 0, comm, &requests[i]);
            MPI_Isend(&out[i], 1, type, right, 0, comm, &requests[WINDOW + i]);
        }
        MPI_Type_free(&type);
        MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < WINDOW; i++) CHECK_EQ(in[i], round * i + left);
        MPI_Allreduce(&round, &total, 1, MPI_INT, MPI_SUM, comm);
        CHECK_EQ(total, round * size);
        MPI_Comm_free(&comm);
    }
    return NULL;
}

static void threads_at_once(void) {
    pthread_t threads[THREADS];
    MPI_Comm comms[THREADS];
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, churn, &comms[i]);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL), MPI_Comm_free(&comms[i]);
}

static int query(void *state, MPI_Status *status) { return (void)state, MPI_Status_set_cancelled(status, 0); }
static int release(void *state) { return (void)state, MPI_SUCCESS; }
static int cancel(void *state, int complete) { return (void)state, (void)complete, MPI_SUCCESS; }

/* Sleeps first, so that the waiter is asleep too. */
static void *end_both(void *requests) {
    usleep(100000);
    MPI_Cancel((MPI_Request *)requests);
    usleep(100000);
    MPI_Grequest_complete(((MPI_Request *)requests)[1]);
    return NULL;
}

static void another_thread_ends_a_wait(void) {
    MPI_Request requests[2], copies[2];
    MPI_Status status;
    pthread_t thread;
    int cancelled;
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Grequest_start(query, release, cancel, NULL, &requests[1]);
    memcpy(copies, requests, sizeof copies);
    pthread_create(&thread, NULL, end_both, copies);
    MPI_Wait(&requests[0], &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    MPI_Wait(&requests[1], &status);
    pthread_join(thread, NULL);
}

enum { MANY = 5000 };

static void *post_many(void *requests) {
    for (int i = 0; i < MANY; i++)
        MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, (MPI_Request *)requests + i);
    return NULL;
}

static void requests_outlive_their_thread(void) {
    static MPI_Request requests[MANY];
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        pthread_create(&thread, NULL, post_many, requests);
        pthread_join(thread, NULL);
        for (int i = 0; i < MANY; i++) MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
        MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < MANY; i++) CHECK(requests[i] == MPI_REQUEST_NULL);
    }
}

MAIN(threads_at_once, another_thread_ends_a_wait, requests_outlive_their_thread)
