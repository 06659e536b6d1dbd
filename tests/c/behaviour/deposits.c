/* Host messages that their sender copies to shared memory unasked. Only a broadcast is so where it could be read in place. */
#include "../support/job.h"

enum { SIZE = 100 << 10 };

/* They go round the room several times, and those that find it full are offered instead. */
static void more_than_fit(void) {
    enum { MESSAGES = 50 };
    job_start(MPI_THREAD_SINGLE);
    MPI_Barrier(WORLD);
    Memory out[MESSAGES], in = memory_new(HOST, SIZE);
    MPI_Request requests[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) out[i] = memory_new(HOST, SIZE);
    for (int round = 0; round < 4; round++) {
        int sent = 0, flag;
        for (int i = 0; i < MESSAGES; i++) {
            pattern_write(out[i], round * MESSAGES + i);
            MPI_Isend(out[i].at, SIZE, MPI_BYTE, next, i, WORLD, &requests[i]);
            MPI_Test(&requests[i], &flag, MPI_STATUS_IGNORE);
            if (flag) pattern_write(out[i], 999), sent++;
        }
        CHECK(sent > 10 && sent < MESSAGES);
        MPI_Barrier(WORLD);
        for (int i = MESSAGES; i--;) {
            MPI_Recv(in.at, SIZE, MPI_BYTE, previous, i, WORLD, MPI_STATUS_IGNORE);
            CHECK_PATTERN(in, round * MESSAGES + i);
        }
        for (int i = 0; i < MESSAGES; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
    }
    MPI_Finalize();
}

/* Were its room kept, a later one of these blocking sends would wait for ever. */
static void truncated(void) {
    Memory out = memory_new(HOST, SIZE), in = memory_new(HOST, SIZE / 2);
    job_start(MPI_THREAD_SINGLE);
    MPI_Barrier(WORLD);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; i < 100; i++) {
        pattern_write(out, i);
        CHECK_EQ(MPI_Send(out.at, SIZE, MPI_BYTE, next, 0, WORLD), MPI_SUCCESS);
        CHECK_ERROR(MPI_Recv(in.at, in.size, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE,
                    "has 102400 bytes");
        CHECK_PATTERN(in, i);
    }
    MPI_Finalize();
}

static void long_send_is_cancelled(void) {
    Memory memory = memory_new(HOST, 256 << 10);
    MPI_Request request;
    MPI_Status status;
    int is_cancelled;
    job_start(MPI_THREAD_SINGLE);
    MPI_Barrier(WORLD);
    MPI_Isend(memory.at, memory.size, MPI_BYTE, next, 0, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &is_cancelled);
    CHECK(is_cancelled);
    MPI_Finalize();
}

/* A session ends with no barrier, so rank 0 is ready to exit before rank 1 has looked at its message. With the word
   "met", rank 1 has sent it something before. */
static void sender_ends_first(void) {
    Memory memory = memory_new(HOST, SIZE);
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "deposits", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    if (has_word("met")) MPI_Barrier(comm);
    if (rank == 0) {
        pattern_write(memory, 7);
        MPI_Send(memory.at, SIZE, MPI_BYTE, 1, 0, comm);
    } else if (rank == 1) {
        usleep(300 * 1000);
        MPI_Recv(memory.at, SIZE, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
        CHECK_PATTERN(memory, 7);
    }
    MPI_Comm_free(&comm), MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}

/* The root is done with the first broadcasts before any reader has come. Their room is used again only when the last
   reader, who is late, has had them too. */
static void broadcasts(void) {
    enum { AHEAD = 10, ALL = 70 };
    Memory memory = memory_new(HOST, SIZE);
    job_start(MPI_THREAD_SINGLE);
    for (int from = 1; from < ranks; from++) { /* nothing is deposited for a rank that has sent nothing */
        if (rank == from) MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
        if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE);
    }
    if (rank > 0) MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == ranks - 1) usleep(200 * 1000);
    for (int i = 0; i < ALL; i++) {
        for (int to = 1; rank == 0 && i == AHEAD && to < ranks; to++) MPI_Send(NULL, 0, MPI_BYTE, to, 0, WORLD);
        pattern_write(memory, rank == 0 ? i : 999);
        MPI_Bcast(memory.at, SIZE, MPI_BYTE, 0, WORLD);
        CHECK_PATTERN(memory, i);
    }
    MPI_Finalize();
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"more-than-fit", more_than_fit}, {"truncated", truncated},
                                  {"cancelled", long_send_is_cancelled}, {"sender-ends-first", sender_ends_first},
                                  {"broadcasts", broadcasts}};
    (void)argc;
    find_scenario(argv, scenarios, LENGTH(scenarios))->run();
}
