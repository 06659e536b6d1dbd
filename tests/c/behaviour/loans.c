/* Short GPU messages of a dense run, which the receiver may copy from the sender's buffer. Each oddity comes
   right behind such a run, many times over, since only then is the buffer lent. */
#include "../support/job.h"

enum { SIZE = 1024, DENSE = 40, TIMES = 25 };

static Memory dense_out, dense_in, out, in;

static void dense_run(int rounds) {
    for (int i = 0; i < rounds; i++) pass_on(dense_out, dense_in);
}

/* `out` takes part, so that the peer maps it. */
static void prepare(void) {
    dense_out = memory_new(kind_named(scenario_words[0]), 2 * SIZE);
    dense_out.size = SIZE, out = dense_out, out.at += SIZE;
    dense_in = memory_new(DEVICE, SIZE), in = memory_new(DEVICE, SIZE);
    pattern_write(dense_out, rank);
    dense_run(10 * DENSE);
    CHECK_PATTERN(dense_in, previous);
}

static void send_out(void) { MPI_Send(out.at, SIZE, MPI_BYTE, next, 1, WORLD); }

static int receive(Memory into, int count, MPI_Datatype type) {
    return MPI_Recv(into.at, count, type, previous, 1, WORLD, MPI_STATUS_IGNORE);
}

static void exchanged(uint32_t seed) {
    pass_on(out, in);
    pattern_write(out, 0);
    CHECK_PATTERN(in, seed);
}

/* No send may wait for its receive, and its buffer is free when it returns. */
static void sends_first(uint32_t seed) {
    send_out();
    pattern_write(out, 0);
    MPI_Barrier(WORLD);
    receive(in, SIZE, MPI_BYTE);
    CHECK_PATTERN(in, seed);
}

static void probed(uint32_t seed) {
    MPI_Message message;
    MPI_Status status;
    MPI_Request request;
    int count;
    MPI_Isend(out.at, SIZE, MPI_BYTE, next, 1, WORLD, &request);
    MPI_Mprobe(MPI_ANY_SOURCE, 1, WORLD, &message, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK_EQ(count, SIZE);
    MPI_Mrecv(in.at, SIZE, MPI_BYTE, &message, &status);
    MPI_Wait(&request, &status);
    CHECK_PATTERN(in, seed);
}

static void into_host(uint32_t seed) {
    Memory host = memory_new(HOST, SIZE);
    pass_on(out, host);
    CHECK_PATTERN(host, seed);
    memory_free(host);
}

/* Every second word of `in`, which has room for half of the message. */
static void cut_short(uint32_t seed) {
    MPI_Datatype halves;
    uint32_t words[SIZE / 4];
    int class;
    MPI_Type_vector(SIZE / 8, 1, 2, MPI_UINT32_T, &halves), MPI_Type_commit(&halves);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    send_out();
    MPI_Error_class(receive(in, 1, halves), &class);
    CHECK_EQ(class, MPI_ERR_TRUNCATE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL), MPI_Type_free(&halves);
    memory_read(in, 0, words, SIZE);
    for (size_t i = 0; i < LENGTH(words); i++) CHECK_EQ(words[i], i % 2 ? pattern_word(i, 0) : pattern_word(i / 2, seed));
}

/* The first of them is lent, and the others must not overtake it. */
static void in_order(uint32_t seed) {
    MPI_Request requests[8];
    MPI_Status statuses[8];
    for (int i = 0; i < 4; i++) MPI_Irecv(in.at + i * SIZE / 4, SIZE / 4, MPI_BYTE, previous, 1, WORLD, &requests[i]);
    for (int i = 0; i < 4; i++) MPI_Isend(out.at + i * SIZE / 4, SIZE / 4, MPI_BYTE, next, 1, WORLD, &requests[4 + i]);
    MPI_Waitall(8, requests, statuses);
    CHECK_PATTERN(in, seed);
}

static void oddities(void) {
    void (*const all[])(uint32_t) = {exchanged, sends_first, probed, into_host, cut_short, in_order};
    prepare();
    for (uint32_t seed = 1; seed <= TIMES * LENGTH(all); seed++) {
        pattern_write(out, 100 * seed + rank), pattern_write(in, 0);
        dense_run(DENSE);
        all[seed % LENGTH(all)](100 * seed + previous);
    }
}

/* The sender's own copy fails, once the courier has left. Both ends learn of that, or neither. */
static void unreadable(void) {
    prepare();
    pattern_write(out, rank);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int was_lent = false;
    for (int attempt = 0; attempt < 200 && !was_lent; attempt++) {
        int code = MPI_SUCCESS, length, failures;
        char text[MPI_MAX_ERROR_STRING] = "";
        pattern_write(in, 9);
        dense_run(2 * DENSE);
        if (rank == 0) {
            MPI_Request request;
            cuda.standin_fail("cuMemcpyDtoHAsync_v2", 1, true);
            MPI_Isend(out.at, SIZE, MPI_BYTE, 1, 1, WORLD, &request);
            CU(cuCtxSynchronize());
            code = MPI_Wait(&request, MPI_STATUS_IGNORE);
            cuda.standin_fail("none", 1, false);
        }
        MPI_Barrier(WORLD);
        if (rank == 1) {
            MPI_Error_string(code = receive(in, SIZE, MPI_BYTE), text, &length);
            CHECK_PATTERN(in, code == MPI_SUCCESS ? 0 : 9);
        }
        failures = code != MPI_SUCCESS, was_lent = strstr(text, "could not read") != NULL;
        MPI_Allreduce(MPI_IN_PLACE, &failures, 1, MPI_INT, MPI_SUM, WORLD);
        MPI_Bcast(&was_lent, 1, MPI_INT, 1, WORLD);
        CHECK(failures != 1);
    }
    CHECK(was_lent);
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"oddities", oddities}, {"unreadable", unreadable}};
    (void)argc;
    return run_on_gpu(find_scenario(argv, scenarios, LENGTH(scenarios)));
}
