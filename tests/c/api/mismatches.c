// ranks: 2 4
/* Counts and datatypes that disagree are errors, and leave the ranks in step. */
#include "common.h"

static int in[10], out[10 * MOST_RANKS];

static void check_in_step(void) {
    int sum;
    CHECK_EQ(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    CHECK_EQ(sum, size * (size - 1) / 2);
}

static void broadcasts(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int root_has_more = 0; root_has_more < 2; root_has_more++) {
        MPI_Request request;
        int count = (rank == 0) == root_has_more ? 10 : 1;
        CHECK_EQ(MPI_Bcast(in, count, MPI_INT, 0, WORLD) == MPI_SUCCESS, rank == 0);
        MPI_Ibcast(in, count, MPI_INT, 0, WORLD, &request);
        CHECK_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS, rank == 0);
        check_in_step();
    }
}

static void gathers(void) {
    out[size] = -1;
    CHECK_EQ(class_of(MPI_Gather(in, 10, MPI_INT, out, 1, MPI_INT, 0, WORLD)), rank ? 0 : MPI_ERR_TRUNCATE);
    CHECK_EQ(out[size], -1);
    check_in_step();
    CHECK(MPI_Allgather(in, rank ? 10 : 1, MPI_INT, out, 10, MPI_INT, WORLD) != MPI_SUCCESS);
    check_in_step();
}

static void torn_element(void) {
    MPI_Datatype spaced;
    MPI_Type_vector(2, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    for (int bytes = 3; bytes <= 4; bytes++) {
        MPI_Request request;
        MPI_Isend(in, bytes, MPI_BYTE, right, 0, WORLD, &request);
        CHECK_EQ(class_of(MPI_Recv(out, 1, spaced, left, 0, WORLD, MPI_STATUS_IGNORE)),
                 bytes % 4 ? MPI_ERR_TYPE : 0);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Type_free(&spaced);
}

/* The standard forbids this too, but it works over MPICH. */
static void crossed_order(void) {
    MPI_Request request;
    int sum;
    if (rank % 2) MPI_Barrier(WORLD);
    MPI_Iallreduce(&size, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    if (rank % 2 == 0) MPI_Barrier(WORLD);
    CHECK_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_EQ(sum, size * size);

    MPI_Comm copy;
    if (rank % 2) MPI_Barrier(WORLD);
    MPI_Comm_idup(WORLD, &copy, &request);
    if (rank % 2 == 0) MPI_Barrier(WORLD);
    CHECK_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Allreduce(&size, &sum, 1, MPI_INT, MPI_SUM, copy);
    CHECK_EQ(sum, size * size);
    MPI_Comm_free(&copy);
}

static void own_neighbour(void) {
    MPI_Comm ring;
    MPI_Cart_create(MPI_COMM_SELF, 1, (int[]){1}, (int[]){1}, 0, &ring);
    MPI_Comm_set_errhandler(ring, MPI_ERRORS_RETURN);
    CHECK_EQ(class_of(MPI_Neighbor_allgather(in, 2, MPI_INT, out, 1, MPI_INT, ring)), MPI_ERR_TRUNCATE);
    MPI_Comm_free(&ring);
}

MAIN(broadcasts, gathers, torn_element, crossed_order, own_neighbour)
