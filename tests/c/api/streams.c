// ranks: 1 3
/* Streams that only the host uses, and communicators that have several. */
#include "check.h"

int main(int argc, char **argv) {
    int rank, ranks, values[2];
    MPIX_Stream streams[2], found;
    MPI_Comm single, multiplex;
    MPI_Request requests[2];
    MPI_Status status;
    MPI_Info info;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;

    MPI_Info_create(&info);
    MPI_Info_set(info, "type", "hipStream_t");
    CHECK_EQ(class_of(MPIX_Stream_create(info, &found)), MPI_ERR_INFO_VALUE);
    CHECK(found == MPIX_STREAM_NULL);
    MPI_Info_set(info, "type", "cudaStream_t");
    CHECK_EQ(class_of(MPIX_Stream_create(info, &found)), MPI_ERR_INFO_NOKEY);
    MPIX_Info_set_hex(info, "value", &rank, sizeof rank);
    CHECK_EQ(class_of(MPIX_Stream_create(info, &found)), MPI_ERR_INFO_VALUE);
    CHECK_EQ(class_of(MPIX_Info_set_hex(info, "value", argv, MPI_MAX_INFO_VAL)), MPI_ERR_INFO_VALUE);
    MPI_Info_free(&info);

    for (int i = 0; i < 2; i++) CHECK_EQ(MPIX_Stream_create(MPI_INFO_NULL, &streams[i]), MPI_SUCCESS);
    MPIX_Stream_comm_create(MPI_COMM_WORLD, rank ? MPIX_STREAM_NULL : streams[0], &single);
    MPIX_Comm_get_stream(single, 0, &found);
    CHECK(found == (rank ? MPIX_STREAM_NULL : streams[0]));
    CHECK_EQ(class_of(MPIX_Send_enqueue(&rank, 1, MPI_INT, next, 0, single)), MPI_ERR_COMM);
    CHECK_EQ(class_of(MPIX_Stream_send(&rank, 1, MPI_INT, next, 0, single, 0, 0)), MPI_ERR_COMM);
    CHECK_EQ(MPI_Barrier(single), MPI_SUCCESS);

    /* Two messages with one tag, which only their streams tell apart. */
    MPIX_Stream_comm_create_multiplex(MPI_COMM_WORLD, 2, streams, &multiplex);
    MPIX_Comm_get_stream(multiplex, 1, &found);
    CHECK(found == streams[1]);
    for (int i = 0; i < 2; i++) {
        values[i] = 10 * rank + i;
        MPIX_Stream_isend(&values[i], 1, MPI_INT, next, 7, multiplex, 1 - i, i, &requests[i]);
    }
    for (int i = 1, value; i >= 0; i--) {
        MPIX_Stream_recv(&value, 1, MPI_INT, i ? previous : MPI_ANY_SOURCE, 7, multiplex, i ? 0 : -1, i, &status);
        CHECK(value == 10 * previous + i && status.MPI_SOURCE == previous);
    }
    for (int i = 0; i < 2; i++) MPI_Wait(&requests[i], &status);
    CHECK_EQ(class_of(MPIX_Stream_send(&rank, 1, MPI_INT, next, 0, multiplex, 0, 2)), MPI_ERR_ARG);

    CHECK_EQ(MPIX_Start_progress_thread(MPIX_STREAM_NULL), MPI_SUCCESS);
    CHECK_EQ(MPIX_Stream_progress(streams[0]), MPI_SUCCESS);
    CHECK_EQ(MPIX_Stop_progress_thread(MPIX_STREAM_NULL), MPI_SUCCESS);
    MPI_Comm_free(&single), MPI_Comm_free(&multiplex);
    for (int i = 0; i < 2; i++) MPIX_Stream_free(&streams[i]);
    CHECK(streams[0] == MPIX_STREAM_NULL);
    CHECK_EQ(class_of(MPIX_Stream_progress(found)), MPI_ERR_ARG);
    return MPI_Finalize();
}
