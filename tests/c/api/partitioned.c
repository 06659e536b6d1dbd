// ranks: 1 2 3
#include <pthread.h>

#include "common.h"

enum { PARTS = 6, EACH = 5000, TOTAL = PARTS * EACH };

static int out[TOTAL], in[TOTAL];

static MPI_Request sender(int *data, int partitions, int count) {
    MPI_Request request;
    MPI_Psend_init(data, partitions, count, MPI_INT, right, 3, WORLD, MPI_INFO_NULL, &request);
    return request;
}

static MPI_Request receiver(int *data, int partitions, int count) {
    MPI_Request request;
    MPI_Precv_init(data, partitions, count, MPI_INT, left, 3, WORLD, MPI_INFO_NULL, &request);
    return request;
}

static int has_arrived(MPI_Request request, int partition) {
    int flag;
    MPI_Parrived(request, partition, &flag);
    return flag;
}

static void partitions_arrive_one_by_one(void) {
    MPI_Request send = sender(out, PARTS, EACH), receive = receiver(in, 4, TOTAL / 4);
    MPI_Status status;
    CHECK(has_arrived(receive, 0) && has_arrived(MPI_REQUEST_NULL, 0));
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < TOTAL; i++) out[i] = i + rank + round;
        MPI_Start(&receive), MPI_Start(&send);
        MPI_Pready_list(3, (int[]){5, 2, 4}, send);
        while (!has_arrived(receive, 3)) continue;
        for (int i = TOTAL / 4 * 3; i < TOTAL; i++) CHECK_EQ(in[i], i + left + round);
        for (int part = 0; part < 3; part++) CHECK(!has_arrived(receive, part));
        MPI_Barrier(WORLD);
        MPI_Pready(3, send), MPI_Pready_range(0, 1, send);
        MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_Wait(&receive, &status);
        CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 3 && count_of(&status, MPI_INT) == TOTAL);
        for (int i = 0; i < TOTAL; i++) CHECK_EQ(in[i], i + left + round);
    }
    MPI_Request_free(&send), MPI_Request_free(&receive);
}

static void they_match_as_set_up_and_never_a_plain_message(void) {
    int values[] = {1, 2, 3}, got[3] = {0};
    MPI_Request all[5] = {sender(values, 1, 1), sender(values + 1, 1, 1), receiver(got, 1, 1),
                          receiver(got + 1, 1, 1)};
    MPI_Irecv(got + 2, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &all[4]);
    MPI_Start(&all[1]), MPI_Pready(0, all[1]), MPI_Start(&all[0]), MPI_Pready(0, all[0]);
    MPI_Startall(2, &all[2]);
    MPI_Send(values + 2, 1, MPI_INT, right, 3, WORLD);
    for (int i = 0; i < 5; i++) MPI_Wait(&all[i], MPI_STATUS_IGNORE);
    CHECK_INTS(got, 1, 2, 3);
    for (int i = 0; i < 4; i++) MPI_Request_free(&all[i]);
}

static MPI_Request shared_send;

static void *fill_partition(void *index) {
    int part = (long)index;
    for (int i = part * EACH; i < (part + 1) * EACH; i++) out[i] = -i;
    MPI_Pready(part, shared_send);
    return NULL;
}

static void threads_make_partitions_ready_beside_the_wait(void) {
    pthread_t threads[PARTS];
    MPI_Request receive = receiver(in, 1, TOTAL);
    shared_send = sender(out, PARTS, EACH);
    MPI_Request send = shared_send;
    MPI_Start(&receive), MPI_Start(&send);
    for (long part = 0; part < PARTS; part++) pthread_create(&threads[part], NULL, fill_partition, (void *)part);
    MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_Wait(&receive, MPI_STATUS_IGNORE);
    for (int part = 0; part < PARTS; part++) pthread_join(threads[part], NULL);
    for (int i = 0; i < TOTAL; i++) CHECK_EQ(in[i], -i);
    MPI_Request_free(&send), MPI_Request_free(&receive);
}

static void misuse_is_refused_and_changes_nothing(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Request send = sender(out, 2, 2), receive = receiver(in, 3, 1), none;
    CHECK_EQ(class_of(MPI_Precv_init(in, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_INFO_NULL, &none)), MPI_ERR_RANK);
    CHECK_EQ(class_of(MPI_Pready(0, send)), MPI_ERR_REQUEST);
    MPI_Start(&send), MPI_Start(&receive);
    CHECK_EQ(class_of(MPI_Pready(0, receive)), MPI_ERR_REQUEST);
    CHECK_EQ(class_of(MPI_Pready_range(0, 2, send)), MPI_ERR_ARG);
    CHECK_EQ(class_of(MPI_Pready_list(2, (int[]){1, 1}, send)), MPI_ERR_ARG);
    CHECK_EQ(MPI_Pready_range(0, 1, send), MPI_SUCCESS);
    CHECK_EQ(class_of(MPI_Wait(&receive, MPI_STATUS_IGNORE)), MPI_ERR_TRUNCATE);
    CHECK_EQ(MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Request_free(&send), MPI_Request_free(&receive);
}

MAIN(partitions_arrive_one_by_one, they_match_as_set_up_and_never_a_plain_message,
     threads_make_partitions_ready_beside_the_wait, misuse_is_refused_and_changes_nothing)
