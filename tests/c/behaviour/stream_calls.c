/* What the enqueue calls mean: order, matching, statuses and requests. */
#include <pthread.h>

#include "../support/streams.h"

static void check_status(MPI_Status *status, int source, int tag, int bytes) {
    int count;
    MPI_Get_count(status, MPI_BYTE, &count);
    CHECK_EQ(status->MPI_SOURCE, source);
    CHECK_EQ(status->MPI_TAG, tag);
    CHECK_EQ(count, bytes);
}

/* The calls return while the stream is held up, and read what the work before them wrote. */
static void in_order(void) {
    Queue q = queue_on(has_word("default-stream") ? NULL : stream_new(), WORLD);
    Spin *spin = spin_new();
    for (Kind kind = PINNED; kind < KINDS; kind++) {
        Memory out = patterned(kind, 4096, 99), in[2] = {memory_new(kind, 4096), memory_new(kind, 4096)};
        MPI_Request requests[2];
        spin_launch(spin, false, q.cuda);
        for (int i = 0; i < 2; i++) MPIX_Irecv_enqueue(in[i].at, 4096, MPI_BYTE, previous, 0, q.comm, &requests[i]);
        for (int i = 0; i < 2; i++) {
            pattern_launch(out, 10 * rank + i, q.cuda);
            MPIX_Send_enqueue(out.at, 4096, MPI_BYTE, next, 0, q.comm);
        }
        MPIX_Waitall_enqueue(2, requests, MPI_STATUSES_IGNORE);
        CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
        CHECK(spin_release(spin, q.cuda));
        for (int i = 0; i < 2; i++) CHECK_PATTERN(in[i], 10 * previous + i);
    }
}

static void meets_ordinary(void) {
    Queue q = queue_new();
    for (size_t s = 0; s < LENGTH(MESSAGE_SIZES); s++)
        for (Kind kind = 0; kind < KINDS; kind++) {
            Memory data = patterned(rank ? (kind + 2) % KINDS : kind, MESSAGE_SIZES[s], rank),
                   reply = patterned(data.kind, data.size, 10 + rank);
            MPI_Status status;
            if (rank == 0) {
                MPIX_Send_enqueue(data.at, data.size, MPI_BYTE, 1, 3, q.comm);
                MPIX_Recv_enqueue(reply.at, reply.size, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, q.comm, &status);
                CU(cuStreamSynchronize(q.cuda));
            } else {
                MPI_Recv(data.at, data.size, MPI_BYTE, 0, 3, q.comm, &status);
                MPI_Send(reply.at, reply.size, MPI_BYTE, 0, 4, q.comm);
            }
            check_status(&status, !rank, 4 - rank, data.size);
            CHECK_PATTERN(data, 0);
            CHECK_PATTERN(reply, 11);
        }
}

/* Of any length, so that it may end within a word. The rest of the buffer is left alone. */
static void short_messages(void) {
    Queue q = queue_new();
    enum { ROOM = 1 << 18 };
    static unsigned char sent[ROOM], before[ROOM], after[ROOM];
    Memory out = patterned(DEVICE, ROOM, rank), in = patterned(DEVICE, ROOM, previous);
    memory_read(in, 0, sent, ROOM);
    for (int room = 256; room <= ROOM; room *= 32)
        for (int *length = (int[]){0, 1, 21, room - 3, -1}; *length >= 0; length++) {
            MPI_Request request;
            MPI_Status status;
            pattern_write(in, 99), memory_read(in, 0, before, ROOM);
            MPIX_Irecv_enqueue(in.at, room, MPI_BYTE, previous, 0, q.comm, &request);
            MPIX_Send_enqueue(out.at, *length, MPI_BYTE, next, 0, q.comm);
            MPIX_Wait_enqueue(&request, &status);
            CU(cuStreamSynchronize(q.cuda));
            check_status(&status, previous, 0, *length);
            memory_read(in, 0, after, ROOM);
            CHECK(!memcmp(after, sent, *length) && !memcmp(after + *length, before + *length, ROOM - *length));
        }
}

/* A status is written at its wait, though the message came long before. */
static void statuses(void) {
    Queue q = queue_new();
    Memory data = patterned(DEVICE, 64, rank), in[2] = {memory_new(DEVICE, 64), memory_new(DEVICE, 64)};
    MPI_Request requests[3] = {[2] = MPI_REQUEST_NULL};
    MPI_Status status, all[3];
    for (int tag = 0; tag < 2; tag++) MPIX_Irecv_enqueue(in[tag].at, 64, MPI_BYTE, previous, tag, q.comm, &requests[tag]);
    MPIX_Send_enqueue(data.at, 8, MPI_BYTE, next, 0, q.comm);
    pause_stream(q.cuda, 0.02);
    MPIX_Send_enqueue(data.at, 12, MPI_BYTE, next, 1, q.comm);
    MPIX_Wait_enqueue(&requests[1], &status);
    MPIX_Wait_enqueue(&requests[0], &status);
    MPIX_Irecv_enqueue(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, q.comm, &requests[0]);
    MPIX_Isend_enqueue_c(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, q.comm, &requests[1]);
    MPIX_Waitall_enqueue(3, requests, all);
    CU(cuStreamSynchronize(q.cuda));
    check_status(&status, previous, 0, 8);
    check_status(&all[0], MPI_PROC_NULL, MPI_ANY_TAG, 0);
    check_status(&all[2], MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
}

/* The host may wait for an enqueued request itself, or free it. */
static void host_waits(void) {
    Queue q = queue_new();
    for (size_t s = 0; s < LENGTH(MESSAGE_SIZES); s++) {
        Memory out = patterned(DEVICE, MESSAGE_SIZES[s], rank), in = patterned(DEVICE, out.size, 99);
        MPI_Request requests[2];
        MPI_Status status;
        for (int frees = 0; frees < 2; frees++) {
            pattern_launch(out, rank + frees, q.cuda);
            MPIX_Isend_enqueue(out.at, out.size, MPI_BYTE, next, 0, q.comm, &requests[0]);
            MPIX_Irecv_enqueue(in.at, in.size, MPI_BYTE, previous, 0, q.comm, &requests[1]);
            if (frees) {
                MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
                CU(cuStreamSynchronize(q.cuda));
            } else {
                MPI_Wait(&requests[1], &status), MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
                check_status(&status, previous, 0, in.size);
            }
            CHECK_PATTERN(in, previous + frees);
        }
    }
}

/* Each partition is read at its own place in the stream. The wait sends those that were never made ready. */
static void partitions(void) {
    Queue q = queue_new();
    Memory out = patterned(DEVICE, 3 * 4096, 99), in = memory_new(DEVICE, out.size);
    MPI_Request requests[2];
    MPI_Psend_init(out.at, 3, 4096, MPI_BYTE, next, 0, q.comm, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in.at, 3, 4096, MPI_BYTE, previous, 0, q.comm, MPI_INFO_NULL, &requests[1]);
    MPIX_Startall_enqueue(2, requests);
    int has_arrived;
    MPI_Comm_set_errhandler(q.comm, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Parrived(requests[1], 3, &has_arrived), MPI_ERR_ARG, "below 3");
    CHECK_ERROR(MPI_Parrived(requests[0], 0, &has_arrived), MPI_ERR_REQUEST, "not a partitioned receive");
    MPI_Comm_set_errhandler(q.comm, MPI_ERRORS_ARE_FATAL);
    for (int part = 2; part >= 0; part--) {
        pattern_launch(out, 10 * rank + part, q.cuda);
        if (part) MPI_Pready(part, requests[0]);
    }
    MPIX_Waitall_enqueue(2, requests, MPI_STATUSES_IGNORE);
    CU(cuStreamSynchronize(q.cuda));
    for (int part = 0; part < 3; part++)
        CHECK_EQ(word_at(in, 1024 * part), pattern_word(1024 * part, 10 * previous + part));
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

/* MPI_Finalize waits for what is still in the streams, even those that have been freed. */
static void finalize_waits(void) {
    Queue q = queue_new();
    Memory data = patterned(DEVICE, 1 << 20, rank);
    if (rank == 0) {
        pause_stream(q.cuda, 0.2);
        MPIX_Send_enqueue(data.at, data.size, MPI_BYTE, 1, 0, q.comm);
    } else {
        MPIX_Recv_enqueue(data.at, data.size, MPI_BYTE, 0, 0, q.comm, MPI_STATUS_IGNORE);
    }
    queue_free(q);
    MPI_Finalize();
    CHECK_PATTERN(data, 0);
    exit(0);
}

/* The host's wait does not wait for the stream's later operations, and a test does not spoil a wait. */
static void host_ahead(void) {
    Queue q = queue_new();
    Memory data[3];
    MPI_Request first, second;
    for (int i = 0; i < 3; i++) data[i] = patterned(DEVICE, 4096, 10 * rank + i);
    if (rank == 0) {
        MPIX_Irecv_enqueue(data[0].at, 4096, MPI_BYTE, 1, 0, q.comm, &first);
        MPIX_Irecv_enqueue(data[1].at, 4096, MPI_BYTE, 1, 1, q.comm, &second);
        MPIX_Recv_enqueue(data[2].at, 4096, MPI_BYTE, 1, 2, q.comm, MPI_STATUS_IGNORE);
        MPI_Wait(&first, MPI_STATUS_IGNORE);
        MPI_Test(&second, &(int){0}, MPI_STATUS_IGNORE);
        MPIX_Wait_enqueue(&second, MPI_STATUS_IGNORE);
    }
    for (int i = 1; i >= 0 && rank == 1; i--) MPI_Send(data[i].at, 4096, MPI_BYTE, 0, i, q.comm);
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Send(data[2].at, 4096, MPI_BYTE, 0, 2, q.comm);
    CU(cuStreamSynchronize(q.cuda));
    for (int i = 0; i < 3; i++) CHECK_PATTERN(data[i], 10 + i);
}

static void disconnect_waits(void) {
    Queue q = queue_new();
    uint32_t value = rank + 1;
    pause_stream(q.cuda, 0.1);
    MPIX_Allreduce_enqueue(MPI_IN_PLACE, &value, 1, MPI_UINT32_T, MPI_SUM, q.comm);
    MPI_Comm_disconnect(&q.comm);
    CHECK_EQ(value, ranks * (ranks + 1) / 2);
}

static pthread_t main_thread;

/* Keeps the larger value, which says whether the operation is enqueued. */
static void check_thread(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)count, (void)type;
    CHECK_EQ(*(int *)in, !pthread_equal(pthread_self(), main_thread));
    *(int *)inout |= *(int *)in;
}

/* Only an enqueued reduction's function runs on a thread of Weft's. */
static void user_threads(void) {
    Queue q = queue_new();
    static int enqueued = 1, ordinary = 0;
    MPI_Op op;
    MPI_Request request;
    main_thread = pthread_self();
    MPI_Op_create(check_thread, 1, &op);
    for (int i = 0; i < 20; i++) {
        MPI_Iallreduce(MPI_IN_PLACE, &ordinary, 1, MPI_INT, op, WORLD, &request);
        MPIX_Allreduce_enqueue(MPI_IN_PLACE, &enqueued, 1, MPI_INT, op, q.comm);
        if (i % 2) CU(cuStreamSynchronize(q.cuda));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {
        {"in-order", in_order},     {"meets-ordinary", meets_ordinary}, {"short-messages", short_messages},
        {"statuses", statuses},     {"host-waits", host_waits},         {"host-ahead", host_ahead},
        {"partitions", partitions}, {"finalize", finalize_waits},       {"disconnect", disconnect_waits},
        {"user-threads", user_threads}};
    (void)argc;
    return run_on_gpu(find_scenario(argv, scenarios, LENGTH(scenarios)));
}
