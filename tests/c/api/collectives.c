// ranks: 1 2 3 4
#include "common.h"

static int form;
static MPI_Request request;

static void finish(int persistent) {
    if (persistent) MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (persistent) MPI_Request_free(&request);
}

/* Calls a collective in the current form, given its blocking and nonblocking names. */
#define CALL(name, immediate, ...)                                                         \
    do {                                                                                   \
        if (form == 0) MPI_##name(__VA_ARGS__);                                            \
        if (form == 1) MPI_##immediate(__VA_ARGS__, &request), finish(0);                  \
        if (form == 2) MPI_##name##_init(__VA_ARGS__, MPI_INFO_NULL, &request), finish(1); \
    } while (0)

static void rooted(void) {
    int root = size - 1, own[2] = {rank, -rank}, all[2 * MOST_RANKS], value = rank == root ? 42 : 0;
    int is_root = rank == root;
    CALL(Barrier, Ibarrier, WORLD);
    CALL(Bcast, Ibcast, &value, 1, MPI_INT, root, WORLD);
    CHECK_EQ(value, 42);
    /* What only the root uses may be anything elsewhere. */
    CALL(Gather, Igather, own, 2, MPI_INT, is_root ? all : NULL, is_root ? 2 : -1,
         is_root ? MPI_INT : MPI_DATATYPE_NULL, root, WORLD);
    for (int i = 0; is_root && i < size; i++) {
        CHECK_INTS(all + 2 * i, i, -i);
        all[2 * i + 1] = 7 * i;
    }
    CALL(Scatter, Iscatter, all, 2, MPI_INT, is_root ? MPI_IN_PLACE : own, 2, MPI_INT, root, WORLD);
    CHECK_INTS(own, rank, is_root ? -rank : 7 * rank);
}

/* Rank i has i items, and the ranks lie in reverse order. */
static void uneven(void) {
    int counts[MOST_RANKS], places[MOST_RANKS], own[MOST_RANKS], all[MOST_RANKS][MOST_RANKS] = {{0}};
    for (int i = 0; i < size; i++) counts[i] = i, places[i] = (size - 1 - i) * MOST_RANKS, own[i] = rank + i;
    CALL(Gatherv, Igatherv, own, rank, MPI_INT, all, rank ? NULL : counts, rank ? NULL : places, MPI_INT, 0,
         WORLD);
    memset(own, 0, sizeof own);
    CALL(Scatterv, Iscatterv, all, counts, places, MPI_INT, own, rank, MPI_INT, 0, WORLD);
    memset(all, 0, sizeof all);
    CALL(Allgatherv, Iallgatherv, own, rank, MPI_INT, all, counts, places, MPI_INT, WORLD);
    for (int i = 0; i < size; i++)
        for (int j = 0; j < MOST_RANKS; j++) CHECK_EQ(all[size - 1 - i][j], j < i ? i + j : 0);
}

static void all_to_all(void) {
    int out[MOST_RANKS], in[MOST_RANKS], ones[MOST_RANKS], places[MOST_RANKS], bytes[MOST_RANKS];
    MPI_Datatype types[MOST_RANKS];
    for (int i = 0; i < size; i++) {
        out[i] = 10 * rank + i, ones[i] = 1, types[i] = MPI_INT;
        places[i] = i, bytes[i] = (size - 1 - i) * sizeof(int);
    }
    CALL(Alltoall, Ialltoall, out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
    for (int i = 0; i < size; i++) CHECK_EQ(in[i], 10 * i + rank);
    CALL(Alltoallv, Ialltoallv, MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, in, ones, places, MPI_INT,
         WORLD);
    for (int i = 0; i < size; i++) CHECK_EQ(in[i], out[i]);
    CALL(Alltoallw, Ialltoallw, out, ones, bytes, types, in, ones, bytes, types, WORLD);
    for (int i = 0; i < size; i++) CHECK_EQ(in[size - 1 - i], 10 * i + size - 1 - rank);
    in[rank] = rank;
    CALL(Allgather, Iallgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 1, MPI_INT, WORLD);
    for (int i = 0; i < size; i++) CHECK_EQ(in[i], i);
}

static void reductions(void) {
    int own = rank + 1, result = -1, total = size * (size + 1) / 2;
    int many[MOST_RANKS], counts[MOST_RANKS] = {0};
    CALL(Reduce, Ireduce, &own, rank ? NULL : &result, 1, MPI_INT, MPI_SUM, 0, WORLD);
    CHECK_EQ(result, rank ? -1 : total);
    CALL(Scan, Iscan, &own, &result, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQ(result, own * (own + 1) / 2);
    CALL(Exscan, Iexscan, &own, &result, 1, MPI_INT, MPI_MAX, WORLD);
    if (rank) CHECK_EQ(result, rank);
    for (int i = 0; i < size; i++) many[i] = own * i;
    CALL(Reduce_scatter_block, Ireduce_scatter_block, many, &result, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQ(result, total * rank);
    counts[size - 1] = size;
    CALL(Reduce_scatter, Ireduce_scatter, MPI_IN_PLACE, many, counts, MPI_INT, MPI_SUM, WORLD);
    for (int i = 0; i < counts[rank]; i++) CHECK_EQ(many[i], total * i);
    struct {
        double value;
        int index;
    } best[2] = {{rank % 2, rank}, {-rank, rank}};
    CALL(Allreduce, Iallreduce, MPI_IN_PLACE, best, 2, MPI_DOUBLE_INT, MPI_MINLOC, WORLD);
    CHECK(best[0].index == 0 && best[1].index == size - 1 && best[1].value == 1 - size);
}

static MPI_Datatype spaced;

/* Appends digits. Each item is a number and its power of ten, with a gap between them. */
static void append(void *in, void *inout, int *count, MPI_Datatype *type) {
    CHECK(*type == spaced);
    for (int *a = in, *b = inout, i = 0; i < *count; i++, a += 3, b += 3) b[0] += a[0] * b[2], b[2] *= a[2];
}

static void user_operation_keeps_rank_order(void) {
    enum { COUNT = 3000 };
    static int items[COUNT][3];
    int expected = 0;
    MPI_Op op;
    MPI_Type_vector(2, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Op_create(append, 0, &op);
    for (int i = 0; i < size; i++) expected = 10 * expected + i + 1;
    for (int count = 2; count <= COUNT; count += COUNT - 2) {
        for (int i = 0; i < count; i++) items[i][0] = rank + 1, items[i][1] = -rank, items[i][2] = 10;
        CALL(Allreduce, Iallreduce, MPI_IN_PLACE, items, count, spaced, op, WORLD);
        for (int i = 0; i < count; i++) CHECK_INTS(items[i], expected, -rank);
    }
    int first[3] = {1, 0, 10}, second[3] = {2, 5, 10};
    MPI_Reduce_local(first, second, 1, spaced, op);
    CHECK_INTS(second, 12, 5, 100);
    MPI_Op_free(&op);
    MPI_Type_free(&spaced);
}

/* On a ring of one or two, both neighbours are one process, and blocks must still cross over. */
static void neighbours(void) {
    MPI_Comm grid;
    int out[4] = {10 * rank, 10 * rank + 1, 2, 3}, in[4] = {-1, -1, -1, -1};
    MPI_Cart_create(WORLD, 2, (int[]){size, 1}, (int[]){1, 0}, 0, &grid);
    CALL(Neighbor_alltoall, Ineighbor_alltoall, out, 1, MPI_INT, in, 1, MPI_INT, grid);
    CHECK_INTS(in, 10 * left + 1, 10 * right, -1, -1);
    const int ones[] = {1, 1, 1, 1}, places[] = {3, 2, 1, 0};
    CALL(Neighbor_allgatherv, Ineighbor_allgatherv, &rank, 1, MPI_INT, in, ones, places, MPI_INT, grid);
    CHECK_INTS(in + 2, right, left);
    MPI_Comm_free(&grid);
}

static void in_every_form(void) {
    for (form = 0; form < 3; form++)
        rooted(), uneven(), all_to_all(), reductions(), user_operation_keeps_rank_order(), neighbours();
}

static void persistent_ones_restart_in_any_order(void) {
    int own[2] = {0, 0}, results[2];
    MPI_Request requests[2];
    MPI_Allreduce_init(&own[0], &results[0], 1, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Allreduce_init_c(&own[1], &results[1], 1, MPI_INT, MPI_MIN, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 4; round++) {
        own[0] = own[1] = rank + round;
        MPI_Start(&requests[round % 2]);
        MPI_Start(&requests[1 - round % 2]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_INTS(results, size - 1 + round, round);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

MAIN(in_every_form, persistent_ones_restart_in_any_order)
