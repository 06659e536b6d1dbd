// ranks: 1 2 4
#include "common.h"

typedef int (*Isend)(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static void every_mode(void) {
    const Isend immediate[] = {MPI_Isend, MPI_Issend, MPI_Irsend, MPI_Ibsend};
    const Isend persistent[] = {MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init, MPI_Bsend_init};
    char space[8 * (MPI_BSEND_OVERHEAD + sizeof(int))];
    MPI_Buffer_attach(space, sizeof space);
    for (int mode = 0; mode < 4; mode++) {
        int out = 0, in = -1;
        MPI_Request requests[2], once;
        MPI_Status statuses[2];
        MPI_Recv_init(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
        persistent[mode](&out, 1, MPI_INT, right, mode, WORLD, &requests[1]);
        for (int round = 0; round < 3; round++) {
            out = 100 * round + rank;
            MPI_Start(&requests[0]);
            MPI_Barrier(WORLD);
            if (round == 0) {
                immediate[mode](&out, 1, MPI_INT, right, mode, WORLD, &once);
                MPI_Wait(&once, MPI_STATUS_IGNORE);
                CHECK(once == MPI_REQUEST_NULL);
            } else {
                MPI_Startall(1, &requests[1]);
            }
            MPI_Waitall(2, requests, statuses);
            CHECK_EQ(in, 100 * round + left);
            CHECK(statuses[0].MPI_SOURCE == left && statuses[0].MPI_TAG == mode);
            CHECK_EQ(count_of(&statuses[0], MPI_INT), 1);
            CHECK_EQ(count_of(&statuses[0], MPI_DOUBLE), MPI_UNDEFINED);
        }
        MPI_Request_free(&requests[0]);
        MPI_Request_free(&requests[1]);
    }
    void *address;
    int bytes;
    MPI_Buffer_detach(&address, &bytes);
    CHECK(address == space && bytes == sizeof space);
}

static void buffered_send_needs_no_receiver(void) {
    enum { COUNT = 1 << 18 };
    static int out[COUNT], in[COUNT];
    void *address;
    int bytes;
    MPI_Comm_attach_buffer(WORLD, MPI_BUFFER_AUTOMATIC, 0);
    for (int i = 0; i < COUNT; i++) out[i] = i + rank;
    MPI_Bsend(out, COUNT, MPI_INT, right, 0, WORLD);
    memset(out, 0, sizeof out);
    MPI_Barrier(WORLD);
    MPI_Recv(in, COUNT, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++) CHECK_EQ(in[i], i + left);
    MPI_Comm_detach_buffer(WORLD, &address, &bytes);
    CHECK(address == MPI_BUFFER_AUTOMATIC);
}

static void synchronous_send_waits_for_its_match(void) {
    MPI_Request request;
    int done;
    MPI_Issend(NULL, 0, MPI_INT, right, 0, WORLD, &request);
    MPI_Probe(left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Barrier(WORLD);
    MPI_Recv(NULL, 0, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void matched_probes(void) {
    int out[3] = {rank, 1, 2}, in[3], found;
    MPI_Request requests[3];
    MPI_Message first, second;
    MPI_Status status;
    MPI_Isend(out, 3, MPI_INT, right, 5, WORLD, &requests[0]);
    MPI_Isend(out + 2, 1, MPI_INT, right, 5, WORLD, &requests[1]);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &first, &status);
    CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 5 && count_of(&status, MPI_INT) == 3);
    do MPI_Improbe(left, 5, WORLD, &found, &second, &status);
    while (!found);
    MPI_Iprobe(left, 5, WORLD, &found, &status);
    CHECK(!found);
    MPI_Mrecv(in, 3, MPI_INT, &second, &status);
    CHECK(in[0] == 2 && count_of(&status, MPI_INT) == 1 && second == MPI_MESSAGE_NULL);
    MPI_Imrecv(in, 3, MPI_INT, &first, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    CHECK_INTS(in, left, 1, 2);
}

static void null_process(void) {
    int value = 7;
    MPI_Status status;
    MPI_Message message;
    MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &status);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, WORLD, &status);
    CHECK(value == 7 && status.MPI_SOURCE == MPI_PROC_NULL && count_of(&status, MPI_INT) == 0);
}

static void exchanges(void) {
    enum { COUNT = 100000 };
    static int data[COUNT], copy[COUNT];
    MPI_Request request;
    for (int i = 0; i < COUNT; i++) data[i] = i * size + rank;
    MPI_Sendrecv_replace(data, COUNT, MPI_INT, right, 1, left, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Isendrecv(data, COUNT, MPI_INT, left, 2, copy, COUNT, MPI_INT, right, 2, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++) CHECK(data[i] == i * size + left && copy[i] == i * size + rank);
    MPI_Isendrecv_replace_c(data, COUNT, MPI_INT, left, 3, right, 3, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(memcmp(data, copy, sizeof data) == 0);
}

/* The status of a send and a receive as one tells the truth about the send too. */
static void cancelled_exchanges(void) {
    enum { COUNT = 100000 };
    static int data[COUNT], copy[COUNT];
    for (int has_matched = 0; has_matched < 2; has_matched++) {
        MPI_Request request;
        MPI_Status status;
        int word, flag;
        data[COUNT - 1] = 5;
        MPI_Isendrecv(data, COUNT, MPI_INT, 0, 1, &word, 1, MPI_INT, 0, 2, MPI_COMM_SELF, &request);
        if (has_matched) MPI_Ssend(&rank, 1, MPI_INT, 0, 2, MPI_COMM_SELF);
        MPI_Cancel(&request);
        for (int i = 0; i < 100; i++) MPI_Iprobe(0, 1, MPI_COMM_SELF, &flag, &status);
        CHECK_EQ(flag, has_matched);
        if (has_matched) MPI_Recv(copy, COUNT, MPI_INT, 0, 1, MPI_COMM_SELF, &status);
        MPI_Wait(&request, &status);
        MPI_Test_cancelled(&status, &flag);
        CHECK(flag == !has_matched && copy[COUNT - 1] == 5 * has_matched);
    }
}

static void completion_calls(void) {
    int in[3] = {0}, index, flag, count, indices[4], one = 1;
    MPI_Request requests[4] = {MPI_REQUEST_NULL};
    MPI_Status statuses[4];
    for (int i = 0; i < 3; i++) MPI_Irecv(&in[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i + 1]);
    MPI_Testany(4, requests, &index, &flag, statuses);
    CHECK(!flag && index == MPI_UNDEFINED);
    MPI_Testsome(4, requests, &count, indices, statuses);
    CHECK_EQ(count, 0);

    MPI_Ssend(&one, 1, MPI_INT, 0, 1, MPI_COMM_SELF);
    do MPI_Request_get_status_any(4, requests, &index, &flag, statuses);
    while (!flag);
    MPI_Testall(4, requests, &flag, statuses);
    CHECK(index == 2 && !flag && requests[2] != MPI_REQUEST_NULL);
    MPI_Waitany(4, requests, &index, statuses);
    CHECK(index == 2 && statuses[0].MPI_TAG == 1 && requests[2] == MPI_REQUEST_NULL);

    MPI_Ssend(&one, 1, MPI_INT, 0, 2, MPI_COMM_SELF);
    MPI_Waitsome(4, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 3 && statuses[0].MPI_TAG == 2);
    MPI_Cancel(&requests[1]);
    MPI_Wait(&requests[1], statuses);
    MPI_Test_cancelled(statuses, &flag);
    CHECK(flag);
    CHECK_INTS(in, 0, 1, 1);

    MPI_Waitsome(4, requests, &count, indices, statuses);
    MPI_Waitany(4, requests, &index, statuses);
    CHECK(count == MPI_UNDEFINED && index == MPI_UNDEFINED && statuses[0].MPI_SOURCE == MPI_ANY_SOURCE);
}

static void freed_send_still_arrives(void) {
    static int out[1 << 16], in[1 << 16];
    MPI_Request request;
    out[LENGTH(out) - 1] = rank + 1;
    MPI_Isend(out, LENGTH(out), MPI_INT, right, 0, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Recv(in, LENGTH(in), MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(in[LENGTH(in) - 1], left + 1);
}

static int query(void *frees, MPI_Status *status) {
    (void)frees;
    MPI_Status_set_cancelled(status, 0);
    MPI_Status_set_tag(status, 11);
    return MPI_Status_set_elements_x(status, MPI_SHORT, 3LL << 32);
}

static int release(void *frees) { return ++*(int *)frees, MPI_SUCCESS; }

static int cancel(void *frees, int complete) { return *(int *)frees += 10 + complete, MPI_SUCCESS; }

static void generalised_requests(void) {
    int frees = 0, flag;
    MPI_Request request;
    MPI_Status status;
    MPI_Count count;
    MPI_Grequest_start(query, release, cancel, &frees, &request);
    MPI_Test(&request, &flag, &status);
    MPI_Cancel(&request);
    CHECK(!flag && frees == 10);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    MPI_Get_count_c(&status, MPI_SHORT, &count);
    CHECK(frees == 11 && status.MPI_TAG == 11 && count == 3LL << 32);
    CHECK_EQ(count_of(&status, MPI_SHORT), MPI_UNDEFINED);

    MPI_Grequest_start(query, release, cancel, &frees, &request);
    MPI_Request copy = request;
    MPI_Request_free(&request);
    MPI_Grequest_complete(copy);
    CHECK_EQ(frees, 12);
}

/* More of them than a sender has room to stage unasked, received last first, and one of them cut short. */
static void strided_messages_wait_for_their_receives(void) {
    enum { MESSAGES = 24, WORDS = 25000 };
    static int out[MESSAGES][2 * WORDS], in[WORDS];
    MPI_Request requests[MESSAGES];
    MPI_Datatype even;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Type_vector(WORDS, 1, 2, MPI_INT, &even);
    MPI_Type_commit(&even);
    for (int round = 0; round < 2; round++) {
        for (int tag = 0; tag < MESSAGES; tag++) {
            for (int i = 0; i < 2 * WORDS; i++) out[tag][i] = i + 7 * tag + 1000 * round + rank;
            MPI_Isend(out[tag], 1, even, right, tag, comm, &requests[tag]);
        }
        for (int tag = MESSAGES - 1; tag >= 0; tag--) {
            int room = tag == 1 ? WORDS / 3 : WORDS;
            for (int i = 0; i < WORDS; i++) in[i] = -1;
            int class = class_of(MPI_Recv(in, room, MPI_INT, left, tag, comm, MPI_STATUS_IGNORE));
            CHECK_EQ(class, room < WORDS ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
            for (int i = 0; i < WORDS; i++) CHECK_EQ(in[i], i < room ? 2 * i + 7 * tag + 1000 * round + left : -1);
        }
        CHECK_EQ(MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    }
    MPI_Type_free(&even);
    MPI_Comm_free(&comm);
}

MAIN(every_mode, buffered_send_needs_no_receiver, synchronous_send_waits_for_its_match, matched_probes,
     null_process, exchanges, cancelled_exchanges, completion_calls, freed_send_still_arrives,
     generalised_requests, strided_messages_wait_for_their_receives)
