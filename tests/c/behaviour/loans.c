/* Short GPU messages of a dense run, which the receiver may copy from the sender's buffer. Each oddity comes
   right behind such a run, many times over, since only then is the buffer lent. */
#include <signal.h>
#include <time.h>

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

static MPI_T_pvar_session session;
static MPI_T_pvar_handle mapped;

static void exchanged(uint32_t seed) {
    MPI_T_pvar_start(session, mapped);
    pass_on(out, in);
    MPI_T_pvar_stop(session, mapped);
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
    int count;
    send_out();
    MPI_Mprobe(MPI_ANY_SOURCE, 1, WORLD, &message, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK_EQ(count, SIZE);
    MPI_Mrecv(in.at, SIZE, MPI_BYTE, &message, &status);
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

/* Every second one is lent, and none may overtake another. */
static void in_order(uint32_t seed) {
    MPI_Request requests[6];
    MPI_Status statuses[6];
    for (int i = 0; i < 4; i++) MPI_Irecv(in.at + i * SIZE / 4, SIZE / 4, MPI_BYTE, previous, 1, WORLD, &requests[i]);
    for (int i = 0; i < 4; i += 2) {
        MPI_Send(out.at + i * SIZE / 4, SIZE / 4, MPI_BYTE, next, 1, WORLD);
        MPI_Isend(out.at + (i + 1) * SIZE / 4, SIZE / 4, MPI_BYTE, next, 1, WORLD, &requests[4 + i / 2]);
    }
    MPI_Waitall(6, requests, statuses);
    CHECK_PATTERN(in, seed);
}

static unsigned long long mapped_bytes(void) {
    unsigned long long bytes;
    MPI_T_pvar_read(session, mapped, &bytes);
    MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_UNSIGNED_LONG_LONG, MPI_SUM, WORLD);
    return bytes;
}

static void watch_mapped_bytes(void) {
    int index, unused;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &unused), MPI_T_pvar_session_create(&session);
    CHECK_EQ(MPI_T_pvar_get_index("route_mapped_bytes", MPI_T_PVAR_CLASS_AGGREGATE, &index), MPI_SUCCESS);
    MPI_T_pvar_handle_alloc(session, index, NULL, &mapped, &unused);
}

/* With the word "lent" they go on until some `exchanged` has been, which shows that the others met loans too. */
static void oddities(void) {
    void (*const all[])(uint32_t) = {exchanged, sends_first, probed, into_host, cut_short, in_order};
    prepare(), watch_mapped_bytes();
    for (uint32_t seed = 1; seed <= TIMES * LENGTH(all) || (has_word("lent") && !mapped_bytes()); seed++) {
        CHECK(seed < 20 * TIMES * LENGTH(all));
        pattern_write(out, 100 * seed + rank), pattern_write(in, 0);
        dense_run(DENSE);
        all[seed % LENGTH(all)](100 * seed + previous);
    }
}

/* A nonblocking send is never lent: a driver call of the program's could hold up its deposit. */
static void nonblocking(void) {
    MPI_Request request;
    prepare(), watch_mapped_bytes();
    pattern_write(out, rank);
    MPI_Barrier(WORLD);
    MPI_T_pvar_start(session, mapped);
    for (int i = 0; i < TIMES * DENSE; i++) {
        MPI_Isend(out.at, SIZE, MPI_BYTE, next, 1, WORLD, &request);
        receive(in, SIZE, MPI_BYTE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    CHECK_PATTERN(in, previous);
    CHECK_EQ(mapped_bytes(), 0);
}

static void doze(int signal) { (void)signal, nanosleep(&(struct timespec){.tv_nsec = 30000000}, NULL); }

/* Has this thread lose its core for a while, after so many microseconds. */
static void doze_after(int microseconds) {
    static timer_t timer;
    static bool exists;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1, ._sigev_un._tid = getpid()};
    if (!exists) signal(SIGUSR1, doze), exists = !timer_create(CLOCK_MONOTONIC, &event, &timer);
    CHECK(!timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000 * microseconds}, NULL));
}

/* The sender's own copy fails, once the courier has left. Both ends learn of that, or neither. */
static void unreadable(void) {
    prepare();
    pattern_write(out, rank);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int was_lent = false;
    for (int attempt = 0; attempt < 600 && !was_lent; attempt++) {
        int code = MPI_SUCCESS, length, failures;
        char text[MPI_MAX_ERROR_STRING] = "";
        pattern_write(in, 9);
        dense_run(2 * DENSE);
        if (rank == 0) {
            cuda.standin_fail("cuMemcpyDtoHAsync_v2", 1, true);
            doze_after(4 + attempt % 16);
            code = MPI_Send(out.at, SIZE, MPI_BYTE, 1, 1, WORLD);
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
    const Scenario scenarios[] = {{"oddities", oddities}, {"nonblocking", nonblocking}, {"unreadable", unreadable}};
    (void)argc;
    return run_on_gpu(find_scenario(argv, scenarios, LENGTH(scenarios)));
}
