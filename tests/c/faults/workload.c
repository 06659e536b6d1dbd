#include <sched.h>

#include "../support/streams.h"
#include "faults.h"

static const size_t SIZES[] = {16, 4 << 10, 256 << 10};

static bool carries_on, has_failed;

/* Before an abort the other ranks get time to find wrong data, which an error on this one must not hide. */
static void report(int code) {
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    fprintf(stderr, "%s: %s\n", carries_on ? "carried on after" : "MPI error", text);
    has_failed = true;
    if (!carries_on) usleep(50000), MPI_Abort(WORLD, 3);
}

/* The data is right, unless this rank has been told otherwise. */
#define EXPECT(memory, seed) (has_failed ? (void)(has_failed = false) : CHECK_PATTERN(memory, seed))

static void on_comm_error(MPI_Comm *comm, int *code, ...) { (void)comm, report(*code); }
static void on_window_error(MPI_Win *window, int *code, ...) { (void)window, report(*code); }
static void on_file_error(MPI_File *file, int *code, ...) { (void)file, report(*code); }

/* Sends all words in three blocks, of which the last two change places on the way and back. */
static void scattered(Memory out, Memory in) {
    int third = out.size / 12, lengths[] = {third, out.size / 4 - 2 * third, third}, places[] = {0, 2 * third, third};
    MPI_Datatype type;
    MPI_Type_indexed(3, lengths, places, MPI_UINT32_T, &type);
    MPI_Type_commit(&type);
    pattern_write(out, 100 + rank);
    MPI_Sendrecv(out.at, 1, type, next, 0, in.at, 1, type, previous, 0, WORLD, MPI_STATUS_IGNORE);
    EXPECT(in, 100 + previous);
    MPI_Type_free(&type);
}

/* All ranks but the last contribute zeros. */
static void collectives(Memory out, Memory in) {
    void *zeros = calloc(out.size, 1);
    if (rank == ranks - 1) pattern_write(out, 200);
    else memory_write(out, 0, zeros, out.size);
    free(zeros);
    MPI_Allreduce(out.at, in.at, out.size / 4, MPI_UINT32_T, MPI_SUM, WORLD);
    EXPECT(in, 200);
    if (rank == 0) pattern_write(in, 250);
    MPI_Bcast(in.at, in.size, MPI_BYTE, 0, WORLD);
    EXPECT(in, 250);
}

static void through_window(Memory out, Memory in) {
    MPI_Win window;
    MPI_Errhandler handler;
    MPI_Win_create(in.at, in.size, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_create_errhandler(on_window_error, &handler);
    MPI_Win_set_errhandler(window, handler);
    pattern_write(out, 300 + rank);
    MPI_Win_fence(0, window);
    MPI_Put(out.at, out.size, MPI_BYTE, next, 0, out.size, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    EXPECT(in, 300 + previous);

    MPI_Group all;
    MPI_Comm_group(WORLD, &all);
    pattern_write(out, 350 + rank);
    MPI_Win_post(all, 0, window), MPI_Win_start(all, 0, window);
    MPI_Accumulate(out.at, out.size / 4, MPI_UINT32_T, next, 0, out.size / 4, MPI_UINT32_T, MPI_REPLACE, window);
    MPI_Win_complete(window), MPI_Win_wait(window);
    EXPECT(in, 350 + previous);
    MPI_Win_free(&window);
}

static void in_partitions(Memory out, Memory in) {
    MPI_Request requests[2];
    MPI_Psend_init(out.at, 2, out.size / 2, MPI_BYTE, next, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in.at, 1, in.size, MPI_BYTE, previous, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    pattern_write(out, 360 + rank);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, 1, requests[0]);
    for (int has_arrived = false; !has_arrived && !has_failed; sched_yield()) MPI_Parrived(requests[1], 0, &has_arrived);
    EXPECT(in, 360 + previous);
    for (int i = 0; i < 2; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE), MPI_Request_free(&requests[i]);
    has_failed = false;
}

/* The send must wait for a kernel that is late. */
static void tied(Memory out, Memory in) {
    CUstream stream = stream_new();
    char value[32];
    MPI_Info info;
    MPI_Comm comm;
    snprintf(value, sizeof value, "%p", (void *)stream);
    MPI_Info_create(&info), MPI_Info_set(info, "weft_cuda_stream", value);
    MPI_Comm_dup_with_info(WORLD, info, &comm);
    pause_stream(stream, 0.005), pattern_launch(out, 600 + rank, stream);
    MPI_Sendrecv(out.at, out.size, MPI_BYTE, next, 0, in.at, in.size, MPI_BYTE, previous, 0, comm, MPI_STATUS_IGNORE);
    EXPECT(in, 600 + previous);
}

static void through_file(Memory out, Memory in) {
    MPI_File file;
    MPI_Request request;
    MPI_File_open(WORLD, "faults.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    pattern_write(out, 400 + rank);
    MPI_File_write_ordered(file, out.at, out.size, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_iread_at(file, previous * in.size, in.at, in.size, MPI_BYTE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(in, 400 + previous);
    MPI_File_close(&file);
}

/* An enqueued operation's error comes with the next call. */
static void enqueued(Memory out, Memory in) {
    Queue queue = queue_new();
    MPI_Request requests[2];
    pattern_launch(out, 500 + rank, queue.cuda);
    MPIX_Irecv_enqueue(in.at, in.size, MPI_BYTE, previous, 0, queue.comm, &requests[0]);
    MPIX_Isend_enqueue(out.at, out.size, MPI_BYTE, next, 0, queue.comm, &requests[1]);
    MPIX_Waitall_enqueue(2, requests, MPI_STATUSES_IGNORE);
    CU(cuStreamSynchronize(queue.cuda));
    MPI_Barrier(queue.comm);
    EXPECT(in, 500 + previous);
    queue_free(queue);
}

void run_workload(bool on_gpu, bool survives_errors) {
    MPI_Errhandler handler;
    job_start(MPI_THREAD_SINGLE);
    MPI_Comm_create_errhandler(on_comm_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler), MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_File_create_errhandler(on_file_error, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    for (Kind kind = HOST; kind < (on_gpu ? KINDS : PINNED); kind++)
        for (size_t i = 0; i < LENGTH(SIZES); i++) {
            Memory out = memory_new(kind, SIZES[i]), in = memory_new(kind, SIZES[i]);
            carries_on = survives_errors;
            pattern_write(out, rank);
            pass_on(out, in);
            EXPECT(in, previous);
            scattered(out, in), collectives(out, in);
            if (i == LENGTH(SIZES) - 1 && kind == (on_gpu ? DEVICE : HOST)) {
                through_window(out, in), in_partitions(out, in);
                /* These can refuse a call before it has begun, and then the other ranks wait. */
                carries_on = false;
                through_file(out, in);
                if (on_gpu) enqueued(out, in), tied(out, in);
            }
            memory_free(out), memory_free(in);
        }
    MPI_Finalize();
}
