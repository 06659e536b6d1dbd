/* Enqueued calls that are refused, or that fail later. */
#include <signal.h>

#include "../support/streams.h"

static int heard, heard_class;
static MPI_Comm heard_comm;

static void hear(MPI_Comm *comm, int *code, ...) { heard++, heard_comm = *comm, heard_class = class_of(*code); }

static void truncate_on(Queue q, Memory out, Memory in, MPI_Status *status) {
    MPIX_Send_enqueue(out.at, 64, MPI_BYTE, next, 0, q.comm);
    Spin *spin = spin_new();
    spin_launch(spin, false, q.cuda); /* or the call that enqueues the receive could be the one to fail */
    MPIX_Recv_enqueue(in.at, 32, MPI_BYTE, previous, 0, q.comm, status);
    CHECK(spin_release(spin, q.cuda));
}

/* A failure releases the stream, and is heard once, at the next call. */
static void late_errors(void) {
    Queue q = queue_new();
    Memory out = patterned(DEVICE, 64, rank), in = patterned(DEVICE, 64, 99);
    MPI_Status status;
    MPI_Errhandler handler;
    if (has_word("fatal")) truncate_on(q, out, in, &status), MPI_Barrier(WORLD), FAIL("the job went on");

    MPI_Comm_set_errhandler(q.comm, MPI_ERRORS_RETURN);
    truncate_on(q, out, in, &status);
    CHECK_EQ(class_of(status.MPI_ERROR), MPI_ERR_TRUNCATE);
    CHECK_EQ(word_at(in, 7), pattern_word(7, previous));
    CHECK_EQ(word_at(in, 8), pattern_word(8, 99));
    CHECK_EQ(MPI_Barrier(WORLD), MPI_SUCCESS);
    CHECK_EQ(class_of(MPI_Barrier(q.comm)), MPI_ERR_TRUNCATE);
    CHECK_EQ(MPI_Barrier(q.comm), MPI_SUCCESS);

    MPI_Request request;
    MPIX_Irecv_enqueue(in.at, 32, MPI_BYTE, previous, 0, q.comm, &request);
    MPIX_Send_enqueue(out.at, 64, MPI_BYTE, next, 0, q.comm);
    CHECK_EQ(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)), MPI_ERR_TRUNCATE);
    CHECK_EQ(MPI_Barrier(q.comm), MPI_SUCCESS);

    MPI_Comm_create_errhandler(hear, &handler);
    MPI_Comm_set_errhandler(q.comm, handler);
    truncate_on(q, out, in, MPI_STATUS_IGNORE);
    CHECK_EQ(heard, 0);
    MPI_Barrier(WORLD), MPI_Barrier(q.comm);
    CHECK(heard == 1 && heard_comm == q.comm && heard_class == MPI_ERR_TRUNCATE);
}

static Queue refusing;
static void enqueue_from_callback(void *unused) {
    CHECK_ERROR(MPIX_Send_enqueue(unused, 0, MPI_BYTE, rank, 0, refusing.comm), MPI_ERR_OTHER, "callback");
}

/* A call that is refused changes nothing. */
static void early_errors(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    Queue q = refusing = queue_new();
    Memory data = patterned(DEVICE, 64, rank), in = patterned(DEVICE, 64, 99);
    MPI_Request pair[2], ordinary, persistent[2];
    MPI_Info info;
    MPIX_Stream stream;
    MPI_Info_create(&info);
    MPI_Info_set(info, "type", "cudaStream_t");
    MPI_Info_set(info, "value", "0x1000");
    CHECK_ERROR(MPIX_Stream_create(info, &stream), MPI_ERR_INFO_VALUE, "0x1000 is no CUDA stream");
    CHECK_ERROR(MPIX_Send_enqueue(data.at, 1, MPI_INT, next, 0, WORLD), MPI_ERR_COMM, "MPIX_Stream_comm_create");
    CHECK_ERROR(MPIX_Send_enqueue(data.at, 1, MPI_INT, ranks, 0, q.comm), MPI_ERR_RANK, "dest");
    CHECK_ERROR(MPIX_Recv_enqueue(in.at, 1 << 24, MPI_INT, next, 0, q.comm, MPI_STATUS_IGNORE), MPI_ERR_BUFFER, "past the end");
    CU(cuLaunchHostFunc(q.cuda, enqueue_from_callback, NULL));

    MPI_Irecv(NULL, 0, MPI_INT, rank, 1, q.comm, &ordinary);
    CHECK_ERROR(MPIX_Wait_enqueue(&ordinary, MPI_STATUS_IGNORE), MPI_ERR_REQUEST, "use MPI_Wait");
    CHECK_ERROR(MPIX_Start_enqueue(&ordinary), MPI_ERR_REQUEST, "not persistent");
    MPI_Cancel(&ordinary), MPI_Wait(&ordinary, MPI_STATUS_IGNORE);

    MPI_Send_init(data.at, 64, MPI_BYTE, next, 0, q.comm, &persistent[0]);
    MPI_Send_init(data.at, 64, MPI_BYTE, next, 0, WORLD, &persistent[1]);
    CHECK_ERROR(MPIX_Startall_enqueue(2, persistent), MPI_ERR_COMM, "at index 1");
    MPIX_Irecv_enqueue(in.at, 64, MPI_BYTE, previous, 0, q.comm, &pair[0]);
    pair[1] = pair[0];
    CHECK_ERROR(MPIX_Waitall_enqueue(2, pair, MPI_STATUSES_IGNORE), MPI_ERR_REQUEST, "twice");
    begin_capture(q.cuda);
    CHECK_ERROR(MPIX_Wait_enqueue(pair, MPI_STATUS_IGNORE), MPI_ERR_OTHER, "same graph capture");
    CU(cuGraphExecDestroy(end_capture(q.cuda)));
    CHECK_EQ(MPIX_Start_enqueue(persistent), MPI_SUCCESS);
    CHECK_ERROR(MPIX_Start_enqueue(persistent), MPI_ERR_REQUEST, "is active");
    pair[1] = persistent[0];
    CHECK_EQ(MPIX_Waitall_enqueue(2, pair, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    CU(cuStreamSynchronize(q.cuda));
    CHECK_PATTERN(in, previous);
}

/* A wait that one of two streams refuses is enqueued on neither. */
static void two_streams(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    Queue q[2] = {queue_new(), queue_new()};
    Memory out = patterned(DEVICE, 64, rank), in = patterned(DEVICE, 64, 99);
    MPI_Request requests[2];
    MPIX_Irecv_enqueue(in.at, 64, MPI_BYTE, previous, 0, q[0].comm, &requests[0]);
    MPIX_Isend_enqueue(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, q[1].comm, &requests[1]);
    CU(cuStreamBeginCapture_v2(q[1].cuda, CU_CAPTURE_RELAXED));
    CHECK_ERROR(MPIX_Waitall_enqueue(2, requests, MPI_STATUSES_IGNORE), MPI_ERR_OTHER, "same graph capture");
    CU(cuGraphExecDestroy(end_capture(q[1].cuda)));
    MPIX_Send_enqueue(out.at, 64, MPI_BYTE, next, 0, q[0].comm);
    CHECK_EQ(MPIX_Waitall_enqueue(2, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    CU(cuStreamSynchronize(q[0].cuda));
    CHECK_PATTERN(in, previous);
}

/* The driver refuses the copy of a send, whose flags are those of a receive that still waits. */
static void driver_refuses(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    Queue q = queue_new();
    Memory data = patterned(rank ? HOST : DEVICE, 64, rank), large = memory_new(DEVICE, 1 << 20);
    if (rank == 0) {
        MPIX_Recv_enqueue(data.at, 64, MPI_BYTE, 1, 0, q.comm, MPI_STATUS_IGNORE);
        CHECK_ERROR(MPIX_Send_enqueue(large.at, large.size, MPI_BYTE, 1, 0, q.comm), MPI_ERR_OTHER, "did not take");
        MPIX_Send_enqueue(NULL, 0, MPI_BYTE, 1, 1, q.comm);
    }
    MPI_Barrier(WORLD);
    if (rank == 1) {
        usleep(50000), MPI_Send(data.at, 64, MPI_BYTE, 0, 0, q.comm);
        CHECK_EQ(MPI_Recv(NULL, 0, MPI_BYTE, 0, MPI_ANY_TAG, q.comm, MPI_STATUS_IGNORE), MPI_SUCCESS);
    }
    CU(cuStreamSynchronize(q.cuda));
    CHECK_PATTERN(data, 1);
}

/* The failure of a freed communicator is not an unrelated call's, and none is lost at the end. */
static void unheard(void) {
    Queue q[2] = {queue_new(), queue_new()};
    Memory out = patterned(DEVICE, 64, rank), in = patterned(DEVICE, 64, 99);
    Spin *spins[2] = {spin_new(), spin_new()};
    int size;
    for (int i = 0; i < 2; i++) {
        MPI_Comm_set_errhandler(q[i].comm, MPI_ERRORS_RETURN);
        MPIX_Send_enqueue(out.at, 64, MPI_BYTE, next, 0, q[i].comm);
        spin_launch(spins[i], false, q[i].cuda);
        MPIX_Recv_enqueue(in.at, 32, MPI_BYTE, previous, 0, q[i].comm, MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(&q[0].comm);
    for (int i = 0; i < 2; i++) CHECK(spin_release(spins[i], q[i].cuda));
    CHECK_EQ(MPI_Type_size(MPI_INT, &size), MPI_SUCCESS);
    CHECK_EQ(class_of(MPI_Finalize()), MPI_ERR_TRUNCATE);
    CHECK_EQ(MPI_Finalized(&size), MPI_SUCCESS);
    exit(0);
}

static void freed_in_graph(void) {
    Queue q = queue_new();
    MPI_Request request;
    begin_capture(q.cuda);
    MPIX_Isend_enqueue(NULL, 0, MPI_BYTE, next, 0, q.comm, &request);
    MPI_Request_free(&request);
    FAIL("the job went on");
}

static void dead_peer(void) {
    Queue q = queue_new();
    Memory data = memory_new(DEVICE, 64);
    if (has_word("graph")) begin_capture(q.cuda);
    if (rank == 0) MPIX_Recv_enqueue(data.at, 64, MPI_BYTE, 1, 0, q.comm, MPI_STATUS_IGNORE);
    if (has_word("graph")) CU(cuGraphLaunch(end_capture(q.cuda), q.cuda));
    if (rank == 1) usleep(200000), raise(SIGKILL);
    CU(cuStreamSynchronize(q.cuda));
    FAIL("the stream went on without its message");
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"deferred", late_errors},    {"refused", early_errors},
                                  {"two-streams", two_streams}, {"driver-refuses", driver_refuses},
                                  {"unheard", unheard},         {"freed-in-graph", freed_in_graph},
                                  {"dead-rank", dead_peer}};
    (void)argc;
    return run_on_gpu(find_scenario(argv, scenarios, LENGTH(scenarios)));
}
