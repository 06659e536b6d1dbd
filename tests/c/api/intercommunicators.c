// ranks: 2 3 5
#include "common.h"

/* The even ranks and the odd ones. */
static MPI_Comm half, inter;
static int is_odd, others;

static int world_rank_of(int remote) { return 2 * remote + !is_odd; }

static void check_members(MPI_Comm comm, int local, int remote) {
    int found[3];
    MPI_Comm_test_inter(comm, &found[0]);
    MPI_Comm_size(comm, &found[1]);
    MPI_Comm_remote_size(comm, &found[2]);
    CHECK_INTS(found, 1, local, remote);
    int one = 1, sum = 0;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(sum, remote);
}

static void create(void) {
    is_odd = rank % 2, others = (size + is_odd) / 2;
    MPI_Comm_split(WORLD, is_odd, 0, &half);
    /* The peer and its leader are significant at the local leader only. */
    MPI_Intercomm_create(half, 0, rank < 2 ? WORLD : MPI_COMM_NULL, rank < 2 ? !is_odd : -77, 5, &inter);
    check_members(inter, size - others, others);

    MPI_Group world, remote;
    MPI_Comm_group(WORLD, &world);
    MPI_Comm_remote_group(inter, &remote);
    for (int i = 0, translated; i < others; i++) {
        MPI_Group_translate_ranks(remote, 1, &i, world, &translated);
        CHECK_EQ(translated, world_rank_of(i));
    }
    MPI_Group_free(&world);
    MPI_Group_free(&remote);
}

static void messages(void) {
    MPI_Request requests[MOST_RANKS];
    for (int i = 0; i < others; i++) MPI_Isend(&rank, 1, MPI_INT, i, 3, inter, &requests[i]);
    for (int i = 0, value; i < others; i++) {
        MPI_Status status;
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 3, inter, &status);
        CHECK_EQ(value, world_rank_of(status.MPI_SOURCE));
    }
    for (int i = 0; i < others; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
}

static int compared(MPI_Comm a, MPI_Comm b) {
    int result;
    MPI_Comm_compare(a, b, &result);
    return result;
}

static void derived(void) {
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_idup(inter, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_members(comm, size - others, others);
    CHECK_EQ(compared(inter, comm), MPI_CONGRUENT);
    CHECK_EQ(compared(inter, half), MPI_UNEQUAL);
    MPI_Comm_free(&comm);

    MPI_Comm_split(inter, 0, -rank, &comm);
    CHECK_EQ(compared(inter, comm), size > 2 ? MPI_SIMILAR : MPI_CONGRUENT);
    MPI_Comm_free(&comm);
    /* A colour that the other group lacks gives nothing. */
    MPI_Comm_split(inter, rank / 2, 0, &comm);
    CHECK_EQ(comm == MPI_COMM_NULL, rank / 2 >= others);
    if (comm != MPI_COMM_NULL) check_members(comm, 1, 1), MPI_Comm_free(&comm);

    MPI_Group local, first;
    MPI_Comm_group(inter, &local);
    MPI_Group_incl(local, 1, (int[]){0}, &first);
    MPI_Comm_create(inter, is_odd ? local : first, &comm);
    CHECK_EQ(comm == MPI_COMM_NULL, !is_odd && rank > 0);
    if (comm != MPI_COMM_NULL)
        check_members(comm, is_odd ? size / 2 : 1, is_odd ? 1 : size / 2), MPI_Comm_free(&comm);
    MPI_Group_free(&local);
    MPI_Group_free(&first);
}

static void from_groups(void) {
    MPI_Group local, remote;
    MPI_Comm comm;
    MPI_Comm_group(inter, &local);
    MPI_Comm_remote_group(inter, &remote);
    MPI_Intercomm_create_from_groups(local, size - others - 1, remote, others - 1, "halves", MPI_INFO_NULL,
                                     MPI_ERRORS_RETURN, &comm);
    check_members(comm, size - others, others);
    CHECK_EQ(compared(inter, comm), MPI_CONGRUENT);
    MPI_Comm_free(&comm);
    MPI_Intercomm_create_from_groups(local, 0, MPI_GROUP_EMPTY, 0, "none", MPI_INFO_NULL, MPI_ERRORS_RETURN,
                                     &comm);
    CHECK(comm == MPI_COMM_NULL);
    MPI_Group_free(&local);
    MPI_Group_free(&remote);
}

static void merged(void) {
    for (int choice = 0; choice < 3; choice++) {
        MPI_Comm comm;
        int own, sum, is_high = choice == is_odd;
        MPI_Intercomm_merge(inter, is_high, &comm);
        MPI_Comm_rank(comm, &own);
        if (choice < 2) CHECK_EQ(own, rank / 2 + (is_high ? others : 0));
        MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK_EQ(sum, size * (size - 1) / 2);
        MPI_Comm_free(&comm);
    }
}

/* Where the standard says that a buffer is not significant, it may be anything. */
static void ignored_arguments(void) {
    int all[MOST_RANKS], sum = 0;
    if (is_odd) {
        MPI_Gather(&rank, 1, MPI_INT, NULL, -1, MPI_DATATYPE_NULL, 0, inter);
        MPI_Reduce(&rank, NULL, 1, MPI_INT, MPI_SUM, 0, inter);
    } else if (rank == 0) {
        MPI_Gather(NULL, -1, MPI_DATATYPE_NULL, all, 1, MPI_INT, MPI_ROOT, inter);
        MPI_Reduce(NULL, &sum, 1, MPI_INT, MPI_SUM, MPI_ROOT, inter);
        for (int i = 0; i < others; i++) CHECK_EQ(all[i], world_rank_of(i));
        CHECK_EQ(sum, others * others);
    } else {
        MPI_Gather(NULL, -1, MPI_DATATYPE_NULL, NULL, -1, MPI_DATATYPE_NULL, MPI_PROC_NULL, inter);
        MPI_Reduce(NULL, NULL, 1, MPI_DATATYPE_NULL, MPI_SUM, MPI_PROC_NULL, inter);
    }
    MPI_Barrier(inter);
}

static void split_by_node(void) {
    MPI_Comm near, both;
    MPI_Comm_split_type(inter, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &near);
    CHECK(spans_nodes(WORLD) || near != MPI_COMM_NULL);
    if (near == MPI_COMM_NULL) return;
    MPI_Intercomm_merge(near, is_odd, &both);
    CHECK(!spans_nodes(both));
    MPI_Comm_free(&both), MPI_Comm_free(&near);
}

static void refusals(void) {
    int in = 0, out[MOST_RANKS];
    MPI_Comm comm;
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(half, MPI_ERRORS_RETURN);
    CHECK_EQ(class_of(MPI_Scan(&in, out, 1, MPI_INT, MPI_SUM, inter)), MPI_ERR_COMM);
    CHECK_EQ(class_of(MPI_Cart_create(inter, 1, (int[]){1}, (int[]){0}, 0, &comm)), MPI_ERR_COMM);
    CHECK_EQ(class_of(MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, inter)), MPI_ERR_BUFFER);
    CHECK_EQ(class_of(MPI_Allgather(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, inter)), MPI_ERR_BUFFER);
    CHECK_EQ(class_of(MPI_Bcast(&in, 1, MPI_INT, others, inter)), MPI_ERR_ROOT);
    CHECK_EQ(class_of(MPI_Send(&in, 1, MPI_INT, others, 0, inter)), MPI_ERR_RANK);
    CHECK_EQ(class_of(MPI_Bcast(&in, 1, MPI_INT, MPI_ROOT, half)), MPI_ERR_ROOT);
    CHECK_EQ(class_of(MPI_Comm_remote_size(half, &in)), MPI_ERR_COMM);
    CHECK_EQ(class_of(MPI_Intercomm_merge(half, 0, &comm)), MPI_ERR_COMM);
    /* The leader's error reaches its whole group. */
    CHECK_EQ(class_of(MPI_Intercomm_create(half, 0, WORLD, size, 0, &comm)), MPI_ERR_RANK);
    CHECK_EQ(class_of(MPI_Intercomm_create(half, 0, WORLD, is_odd, 0, &comm)), MPI_ERR_RANK);
    check_members(inter, size - others, others);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

MAIN(create, messages, derived, from_groups, merged, ignored_arguments, split_by_node, refusals)
