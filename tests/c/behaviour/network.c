/* What a job that spans nodes must get right, beyond what every job must. */
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>

#include "../support/job.h"
#include "../support/usage.h"

static bool has_loaded(const char *name) {
    char line[1024];
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) found |= strstr(line, name) != NULL;
    fclose(maps);
    return found;
}

static long resident_mib(void) { return resident_kib() >> 10; }

/* nodes RANKS_PER_NODE */
static void nodes(void) {
    int run = atoi(scenario_words[0]), near, first;
    MPI_Comm node;
    job_start(MPI_THREAD_SINGLE);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &near);
    MPI_Allreduce(&rank, &first, 1, MPI_INT, MPI_MIN, node);
    CHECK_EQ(first, rank / run * run);
    CHECK_EQ(near, first + run <= ranks ? run : ranks - first);
    MPI_Info info;
    int length = 0, names_resource;
    MPI_Info_create(&info);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &node);
    MPI_Info_get_string(info, "mpi_hw_resource_type", &length, (char[1]){0}, &names_resource);
    CHECK((node != MPI_COMM_NULL) == (run < ranks) && names_resource == (run < ranks));
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, MPI_INFO_NULL, &node);
    pass_pattern_on(HOST, 1 << 20, 0);
    CHECK_EQ(has_loaded("libfabric"), run < ranks);
    MPI_Finalize();
}

/* Short, long and synchronous messages from both transports, taken by wildcards in the order of each sender. */
static void wildcards(void) {
    enum { MESSAGES = 600, LONGEST = 70000 };
    static const int LENGTHS[] = {1, 4096, LONGEST, 2, 300, 9000, 3, 11000};
    static int out[LONGEST + MESSAGES], in[LONGEST];
    static MPI_Request requests[MESSAGES];
    job_start(MPI_THREAD_SINGLE);
    for (size_t i = 0; i < LENGTH(out); i++) out[i] = rank << 20 | i;
    for (int i = 0; rank > 0 && i < MESSAGES; i++)
        (i % 7 ? MPI_Isend : MPI_Issend)(&out[i], LENGTHS[i % 8], MPI_INT, 0, i % 3, WORLD, &requests[i]);
    for (int i = 0; rank > 0 && i < MESSAGES; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    int *seen = calloc(ranks, sizeof *seen), count;
    for (int i = 0; rank == 0 && i < MESSAGES * (ranks - 1); i++) {
        MPI_Status status;
        if (i % 100 == 0) usleep(10000);
        if (i % 2) MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        MPI_Recv(in, LONGEST, MPI_INT, i % 2 ? status.MPI_SOURCE : MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        int from = status.MPI_SOURCE, number = seen[from]++;
        CHECK(status.MPI_TAG == number % 3 && count == LENGTHS[number % 8]);
        CHECK(in[0] == (from << 20 | number) && in[count - 1] == in[0] + count - 1);
    }
    MPI_Finalize();
}

/* A sender offers 256 MiB to a rank that is outside MPI: in short messages, or in those of a long packet. */
static void flood(void) {
    enum { MOST = 16384, LONGEST = 65536 };
    const int bytes = has_word("long") ? LONGEST : 16384, messages = (256 << 20) / bytes;
    static char data[LONGEST + MOST], in[LONGEST];
    static MPI_Request requests[MOST];
    job_start(MPI_THREAD_SINGLE);
    for (size_t i = 0; i < sizeof data; i++) data[i] = i % 251;
    MPI_Barrier(WORLD);
    long before = resident_mib();
    for (int i = 0; rank == 0 && i < messages; i++) MPI_Isend(&data[i], bytes, MPI_BYTE, 1, 0, WORLD, &requests[i]);
    if (rank == 0) MPI_Send(NULL, 0, MPI_BYTE, 1, 1, WORLD);
    if (rank == 1) sleep(1), MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
    printf("rank %d has grown by %ld MiB\n", rank, resident_mib() - before);
    CHECK(rank == 0 || resident_mib() - before < 48);
    for (int i = 0; i < messages; i++) {
        if (rank == 0) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Recv(in, bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(rank == 0 || !memcmp(in, &data[i], bytes));
    }
    MPI_Finalize();
}

/* Long packets fill the way to a rank that is stopped. Their sender reuses each buffer as soon as it may,
   and packs no strided message long before its turn. */
static void held_up(void) {
    enum { MESSAGES = 1000, WORDS = 15000, HALF = 100 };
    static uint32_t data[MESSAGES][2 * WORDS];
    static MPI_Request requests[MESSAGES];
    job_start(MPI_THREAD_SINGLE);
    int stride = has_word("strided") ? 2 * HALF : HALF, receiver = getpid();
    MPI_Datatype rows;
    MPI_Type_vector(WORDS / HALF, HALF, stride, MPI_UINT32_T, &rows);
    MPI_Type_commit(&rows);
    MPI_Bcast(&receiver, 1, MPI_INT, 1, WORLD);
    for (int i = 0; rank == 0 && i < MESSAGES; i++)
        for (int at = 0; at < WORDS; at++) data[i][at / HALF * stride + at % HALF] = pattern_word(at, i);
    long before = resident_mib();
    if (rank == 0) CHECK(!kill(receiver, SIGSTOP));
    for (int i = 0; rank == 0 && i < MESSAGES; i++) MPI_Isend(data[i], 1, rows, 1, 0, WORLD, &requests[i]);
    double until = MPI_Wtime() + 0.3;
    for (int ended = 0, index, flag; rank == 0 && ended < MESSAGES;) {
        MPI_Testany(MESSAGES, requests, &index, &flag, MPI_STATUS_IGNORE);
        if (flag) memset(data[index], 0, WORDS * sizeof **data), ended++;
        if (!receiver || MPI_Wtime() < until) continue;
        long grown = resident_mib() - before;
        CHECK(!kill(receiver, SIGCONT));
        CHECK(grown < 16);
        receiver = 0;
    }
    for (int i = 0; rank == 1 && i < MESSAGES; i++) {
        MPI_Recv(*data, WORDS, MPI_UINT32_T, 0, 0, WORLD, MPI_STATUS_IGNORE);
        for (int at = 0; at < WORDS; at++) CHECK_EQ(data[0][at], pattern_word(at, i));
    }
    MPI_Finalize();
}

/* Starting, a barrier and an all-reduce put a rank in touch with a few others only. */
static void few_contacts(void) {
    int total, peers = 0;
    job_start(MPI_THREAD_SINGLE);
    MPI_Barrier(WORLD);
    MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQ(total, ranks * (ranks - 1) / 2);
    for (int socket = 0; socket < 1024; socket++) {
        struct sockaddr_storage peer;
        peers += !getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) && peer.ss_family != AF_UNIX;
    }
    printf("rank %d has %d connections and %ld MiB\n", rank, peers, resident_mib());
    CHECK(peers > 0 && peers <= 2 * (32 - __builtin_clz(ranks - 1)));
    MPI_Finalize();
}

/* A short send is delivered, over a connection that is still to be made, while both ends stay outside MPI. */
static void unattended(void) {
    int value = rank, found = 0;
    job_start(MPI_THREAD_SINGLE);
    if (rank == 0) {
        MPI_Send(&value, 1, MPI_INT, 3, 0, WORLD);
        while (unlink("arrived")) usleep(1000);
    } else if (rank == 3) {
        while (!found) usleep(50000), MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE);
        fclose(fopen("arrived", "w"));
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(value, 0);
    }
    MPI_Finalize();
}

/* A rank that computes for longer than the timeout, or ends long after the others, is not taken for lost. */
static void patience(void) {
    job_start(MPI_THREAD_SINGLE);
    if (rank == 1) sleep(4);
    pass_pattern_on(HOST, 1 << 20, 0);
    MPI_Finalize();
    if (rank == 0) sleep(3);
}

/* Ranks that rank 0 has never met end their session and exit. It then asks their nodes for a name. */
static void asks_the_departed(void) {
    MPI_Session session;
    char port[MPI_MAX_PORT_NAME];
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    if (!strcmp(getenv("PMI_RANK"), "0")) {
        sleep(1);
        CHECK(MPI_Lookup_name("nobody", MPI_INFO_NULL, port) != MPI_SUCCESS);
        sleep(1);
    }
    MPI_Session_finalize(&session);
}

static void finalize(void) { MPI_Finalize(); }

/* MPI_Finalize runs after the library's own exit handler, and rank 1 stops if a word says so. */
static void ends_in_handler(void) {
    atexit(finalize);
    job_start(MPI_THREAD_SINGLE);
    pass_pattern_on(HOST, 1 << 20, 0);
    if (rank == 1 && has_word("stopped")) raise(SIGSTOP);
}

static int call(const char *port, const char *seconds, MPI_Comm *other) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "timeout", seconds);
    int class = class_of(MPI_Comm_connect(port, info, 0, MPI_COMM_SELF, other));
    MPI_Info_free(&info);
    return class;
}

/* Rank 1 calls rank 0's port as if that were another job's, with another key. Rank 0 must not hear it. */
static void wrong_key(void) {
    char port[MPI_MAX_PORT_NAME], forged[MPI_MAX_PORT_NAME];
    MPI_Comm other;
    int word = 7;
    job_start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
    if (rank == 0) {
        CHECK_EQ(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other), MPI_SUCCESS);
        MPI_Recv(&word, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
        CHECK_EQ(word, 8);
    } else {
        /* Words of 16 digits: the job, the node and the key. */
        char *digits = strstr(strcpy(forged, port), "net=") + 4;
        for (int at = 14; at < 48; at += 32) digits[at] = digits[at] == '0' ? '1' : '0';
        CHECK_EQ(call(forged, "1", &other), MPI_ERR_PORT);
        CHECK_EQ(call(port, "30", &other), MPI_SUCCESS);
        MPI_Send(&(int){8}, 1, MPI_INT, 0, 0, other);
    }
    MPI_Comm_disconnect(&other);
    MPI_Finalize();
}

/* An exclusive lock from one node holds up the first access under MPI_Win_lock_all from another. */
static void late_lock(void) {
    int *memory, seen = -1;
    MPI_Win window;
    job_start(MPI_THREAD_SINGLE);
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, WORLD, &memory, &window);
    *memory = 0;
    if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Barrier(WORLD);
    if (rank == 1) {
        usleep(200000);
        MPI_Put(&(int){5}, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_unlock(0, window);
    } else {
        MPI_Win_lock_all(0, window);
        MPI_Get(&seen, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_unlock_all(window);
        CHECK_EQ(seen, 5);
    }
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
    MPI_Finalize();
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {
        {"nodes", nodes},
        {"wildcards", wildcards},
        {"flood", flood},
        {"held-up", held_up},
        {"few-contacts", few_contacts},
        {"unattended", unattended},
        {"patience", patience},
        {"asks-the-departed", asks_the_departed},
        {"ends-in-handler", ends_in_handler},
        {"wrong-key", wrong_key},
        {"late-lock", late_lock},
    };
    (void)argc;
    find_scenario(argv, scenarios, LENGTH(scenarios))->run();
}
