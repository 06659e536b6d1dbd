/* The limits that docs/mpi.md states, and what lies past them. The cases run under a cap on memory. */
#include <arpa/inet.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

#include "../support/job.h"
#include "../support/usage.h"

enum { DEEPEST = 1024, MOST_HANDLES = 1 << 22, MOST_COMMUNICATORS = 1 << 18, MOST_KEYS = 4096 };

/* A struct with a gap at each level, which no loop can stand for. */
static int deepen(MPI_Datatype *type, int words) {
    MPI_Datatype inner = *type;
    int error = MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8 * words}, (MPI_Datatype[]){inner, MPI_INT}, type);
    if (error == MPI_SUCCESS && inner != MPI_INT) MPI_Type_free(&inner);
    if (error != MPI_SUCCESS) *type = inner;
    return error;
}

static void *use_deepest(void *unused) {
    static int spread[2 * DEEPEST + 2], packed[DEEPEST + 1];
    MPI_Datatype type = MPI_INT, other;
    MPI_Win window;
    for (int level = 1; level <= DEEPEST; level++) CHECK_EQ(deepen(&type, level), MPI_SUCCESS);
    CHECK_ERROR(deepen(&type, DEEPEST + 1), MPI_ERR_TYPE, "1024 deep");
    CHECK_ERROR(MPI_Type_dup(type, &other), MPI_ERR_TYPE, "1024 deep");
    CHECK_ERROR(MPI_Type_create_subarray(1, (int[]){2}, (int[]){1}, (int[]){0}, MPI_ORDER_C, type, &other), MPI_ERR_TYPE, "1024 deep");

    MPI_Type_commit(&type);
    for (size_t i = 0; i < LENGTH(spread); i++) spread[i] = i;
    MPI_Sendrecv(spread, 1, type, next, 0, packed, DEEPEST + 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i <= DEEPEST; i++) CHECK_EQ(packed[i], 2 * i);
    memset(packed, 0, sizeof packed);
    MPI_Win_create(spread, sizeof spread, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Get(packed, DEEPEST + 1, MPI_INT, next, 0, 1, type, window);
    MPI_Win_fence(0, window);
    for (int i = 0; i <= DEEPEST; i++) CHECK_EQ(packed[i], 2 * i);
    MPI_Win_free(&window);

    MPI_File file;
    MPI_Aint position = 0;
    CHECK_EQ(MPI_Pack_external("external32", spread, 1, type, packed, sizeof packed, &position), MPI_SUCCESS);
    CHECK_EQ(ntohl(packed[DEEPEST]), 2 * DEEPEST);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(WORLD, "deep.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, rank * sizeof spread, MPI_INT, type, "external32", MPI_INFO_NULL);
    MPI_File_write_at_all(file, 0, spread, 1, type, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, packed, DEEPEST + 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQ(packed[DEEPEST], 2 * DEEPEST);
    MPI_File_close(&file), MPI_Type_free(&type);
    return unused;
}

/* The deepest type works on a thread with a stack of 1 MiB. */
static void depth(void) {
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small), pthread_attr_setstacksize(&small, 1 << 20);
    CHECK_EQ(pthread_create(&thread, &small, use_deepest, NULL), 0);
    pthread_join(thread, NULL);
}

/* An array's dimensions are levels too. */
static void dimensions(void) {
    enum { MANY = 100000 };
    static int sizes[MANY], ones[MANY], zeros[MANY];
    MPI_Datatype type;
    for (int i = 0; i < MANY; i++) sizes[i] = ones[i] = 1;
    CHECK_EQ(MPI_Type_create_subarray(MANY, sizes, ones, zeros, MPI_ORDER_C, MPI_INT, &type), MPI_SUCCESS);
    for (int i = 0; i < MANY; i++) sizes[i] = 2;
    CHECK_ERROR(MPI_Type_create_subarray(MANY, sizes, ones, zeros, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_COUNT, "more bytes");
}

static void size(void) {
    MPI_Datatype largest, other;
    MPI_Count bytes;
    MPI_Request request;
    CHECK_EQ(MPI_Type_contiguous_c(LLONG_MAX, MPI_BYTE, &largest), MPI_SUCCESS);
    MPI_Type_size_c(largest, &bytes), MPI_Type_commit(&largest);
    CHECK_EQ(bytes, LLONG_MAX);
    CHECK_ERROR(MPI_Type_contiguous(2, largest, &other), MPI_ERR_COUNT, "more bytes");
    CHECK_ERROR(MPI_Type_create_hvector(3, 1, LLONG_MAX / 2, MPI_INT, &other), MPI_ERR_COUNT, "more bytes");
    CHECK_ERROR(MPI_Isend(&bytes, 2, largest, rank, 0, WORLD, &request), MPI_ERR_COUNT, "more bytes");
}

static void tags(void) {
    int *most, found, value = -1;
    MPI_Status status;
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &most, &found);
    CHECK_EQ(*most, INT_MAX);
    MPI_Sendrecv(&rank, 1, MPI_INT, next, INT_MAX, &value, 1, MPI_INT, previous, MPI_ANY_TAG, WORLD, &status);
    CHECK(value == previous && status.MPI_TAG == INT_MAX);
    CHECK_ERROR(MPI_Send(&rank, 1, MPI_INT, next, INT_MIN, WORLD), MPI_ERR_TAG, "tag");
}

static void info(void) {
    static char text[MPI_MAX_INFO_VAL + 2];
    MPI_Info info;
    MPI_Info_create(&info);
    memset(text, 'x', sizeof text - 1);
    CHECK_ERROR(MPI_Info_set(info, "key", text), MPI_ERR_INFO_VALUE, "1024");
    CHECK_ERROR(MPI_Info_set(info, text, "value"), MPI_ERR_INFO_KEY, "255");
    CHECK_ERROR(MPI_Info_set(info, "wdir", "/caf\xe9"), MPI_ERR_INFO_VALUE, "UTF-8");
    CHECK_ERROR(MPI_Info_set(info, "\xe4", "value"), MPI_ERR_INFO_KEY, "UTF-8");
    for (int i = 0; i < MOST_KEYS; i++) {
        sprintf(text, "%d", i);
        CHECK_EQ(MPI_Info_set(info, text, text), MPI_SUCCESS);
    }
    CHECK_ERROR(MPI_Info_set(info, "one more", "value"), MPI_ERR_INFO, "4096");
    CHECK_EQ(MPI_Info_set(info, "0", "another value"), MPI_SUCCESS);
    MPI_Info_free(&info);
}

/* Past the limit nothing is lost, and there is room again once something has been freed. */
static void communicators(void) {
    static MPI_Comm comms[MOST_COMMUNICATORS + 1];
    int made = 0, error;
    while ((error = MPI_Comm_dup(MPI_COMM_SELF, &comms[made])) == MPI_SUCCESS) CHECK(++made <= MOST_COMMUNICATORS);
    CHECK_ERROR(error, MPI_ERR_NO_MEM, "262144");
    CHECK(made > MOST_COMMUNICATORS - 8);
    MPI_Comm_free(&comms[0]);
    CHECK_EQ(MPI_Comm_dup(MPI_COMM_SELF, &comms[0]), MPI_SUCCESS);
}

static void requests(void) {
    MPI_Request *all = malloc((MOST_HANDLES + 1) * sizeof *all);
    int made = 0, error, value = -1;
    while ((error = MPI_Irecv(&value, 1, MPI_INT, 0, made, MPI_COMM_SELF, &all[made])) == MPI_SUCCESS)
        CHECK(++made <= MOST_HANDLES);
    CHECK_ERROR(error, MPI_ERR_NO_MEM, "4194304");
    CHECK(made > MOST_HANDLES - 1024);
    printf("%d receives hold %ld MiB\n", made, resident_kib() >> 10);
    /* The receive that was refused must not have been posted. */
    MPI_Send(&made, 1, MPI_INT, 0, made, MPI_COMM_SELF);
    CHECK_EQ(value, -1);
    MPI_Send(&made, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Wait(&all[0], MPI_STATUS_IGNORE);
    CHECK_EQ(value, made);
    CHECK_EQ(MPI_Irecv(&value, 1, MPI_INT, 0, made, MPI_COMM_SELF, &all[0]), MPI_SUCCESS);
    MPI_Wait(&all[0], MPI_STATUS_IGNORE);
}

static void keep_right(void *left, void *right, int *count, MPI_Datatype *type) {
    (void)left, (void)right, (void)count, (void)type;
}

/* With 96 MiB to spare beside a buffer of 128, a call that needs a copy of it fails, and one that does not works. */
static void no_room(void) {
    enum { BYTES = 128 << 20 };
    char *buffer = calloc(BYTES, 1), *base;
    MPI_Request request;
    MPI_Win window;
    MPI_Op op;
    pass_pattern_on(HOST, 64, 1);
    rlim_t cap = (proc_kib("/proc/self/status", "VmSize") + (96 << 10)) << 10;
    CHECK_EQ(setrlimit(RLIMIT_AS, &(struct rlimit){cap, cap}), 0);

    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    CHECK_ERROR(MPI_Bsend(buffer, BYTES, MPI_BYTE, next, 0, WORLD), MPI_ERR_NO_MEM, "134217728 bytes");
    CHECK_ERROR(MPI_Isendrecv_replace(buffer, BYTES, MPI_BYTE, next, 0, previous, 0, WORLD, &request), MPI_ERR_NO_MEM,
                "134217728 bytes");
    CHECK_ERROR(MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &base), MPI_ERR_NO_MEM, "134217728 bytes");
    CHECK_ERROR(MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, WORLD, &base, &window), MPI_ERR_NO_MEM, "shared memory");

    buffer[BYTES - 1] = 1 + rank;
    CHECK_EQ(MPI_Allreduce(MPI_IN_PLACE, buffer, BYTES, MPI_INT8_T, MPI_MAX, WORLD), MPI_SUCCESS);
    CHECK_EQ(buffer[BYTES - 1], ranks);
    MPI_Op_create(keep_right, false, &op);
    buffer[BYTES - 1] = 1 + rank;
    CHECK_EQ(MPI_Allreduce(MPI_IN_PLACE, buffer, BYTES, MPI_INT8_T, op, WORLD), MPI_SUCCESS);
    CHECK_EQ(buffer[BYTES - 1], ranks);
    buffer[BYTES - 1] = 1 + rank;
    CHECK_EQ(MPI_Alltoall(MPI_IN_PLACE, 0, MPI_BYTE, buffer, BYTES / ranks, MPI_BYTE, WORLD), MPI_SUCCESS);
    CHECK(rank != ranks - 1 || buffer[BYTES / ranks - 1] == 1);
}

/* The middle rank has no room for a collective's scratch space. None is left waiting, and the next call works. */
static void no_scratch(void) {
    enum { BYTES = 32 << 20 };
    char *buffer = calloc(BYTES, 1);
    struct rlimit before;
    pass_pattern_on(HOST, 1 << 20, 1);
    MPI_Barrier(WORLD);
    CHECK_EQ(getrlimit(RLIMIT_AS, &before), 0);
    mallopt(M_TRIM_THRESHOLD, 0), mallopt(M_MMAP_THRESHOLD, 64 << 10), malloc_trim(0);
    rlim_t cap = (proc_kib("/proc/self/status", "VmSize") + 192) << 10;
    if (rank == 1) CHECK_EQ(setrlimit(RLIMIT_AS, &(struct rlimit){cap, before.rlim_max}), 0);
    int error = MPI_Scan(MPI_IN_PLACE, buffer, BYTES, MPI_INT8_T, MPI_MAX, WORLD);
    CHECK_EQ(setrlimit(RLIMIT_AS, &before), 0);
    if (rank > 0) CHECK_ERROR(error, MPI_ERR_NO_MEM, "scratch space");

    buffer[BYTES - 1] = 1;
    CHECK_EQ(MPI_Scan(MPI_IN_PLACE, buffer, BYTES, MPI_INT8_T, MPI_SUM, WORLD), MPI_SUCCESS);
    CHECK_EQ(buffer[BYTES - 1], rank + 1);
}

/* Rank 2 holds all the descriptors that it may. It can still be reached, but cannot reach a rank that is new to it. */
static void no_descriptors(void) {
    int value = rank;
    if (rank == 2) {
        CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}), 0);
        while (dup(STDERR_FILENO) >= 0) continue;
        MPI_Send(NULL, 0, MPI_INT, 3, 0, WORLD);
        MPI_Recv(&value, 1, MPI_INT, 3, 0, WORLD, MPI_STATUS_IGNORE);
        fprintf(stderr, "heard from rank %d\n", value);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    }
    if (rank == 3) MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE), MPI_Send(&value, 1, MPI_INT, 2, 0, WORLD);
    MPI_Recv(NULL, 0, MPI_INT, 2, 1, WORLD, MPI_STATUS_IGNORE);
}

/* flood BYTES: blocking sends to a rank that keeps looking for another message, and so must take them all in. */
static void flood(void) {
    int bytes = atoi(scenario_words[0]), messages = (256 << 20) / (bytes + 256), found;
    char *data = calloc(bytes + 1, 1);
    MPI_Barrier(WORLD);
    long before = resident_kib();
    for (double began = MPI_Wtime(); rank == 1 && MPI_Wtime() < began + 0.5;)
        MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE);
    for (int i = 0; i < messages; i++) {
        if (bytes) data[bytes - 1] = rank ? ~i : i;
        if (rank == 0) MPI_Send(data, bytes, MPI_BYTE, 1, 0, WORLD);
        else MPI_Recv(data, bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(!bytes || data[bytes - 1] == (char)i);
    }
    long growth = (proc_kib("/proc/self/status", "VmHWM") - before) >> 10;
    printf("rank %d grew by %ld MiB\n", rank, growth);
    CHECK(growth < 48);
}

/* past-4-gib: one message, and then one write and one read, of that much and a little more. */
static void past_4_gib(void) {
    Memory memory = memory_new(HOST, (4L << 30) + 4096);
    MPI_File file;
    MPI_Status status;
    MPI_Count count;
    /* The pattern's period is longer than this. */
    pattern_write(memory, rank);
    if (rank == 0) CHECK_EQ(MPI_Send_c(memory.at, memory.size, MPI_BYTE, 1, 0, WORLD), MPI_SUCCESS);
    if (rank == 1) {
        CHECK_EQ(MPI_Recv_c(memory.at, memory.size, MPI_BYTE, 0, 0, WORLD, &status), MPI_SUCCESS);
        MPI_Get_count_c(&status, MPI_BYTE, &count);
        CHECK_EQ(count, memory.size);
        CHECK_PATTERN(memory, 0);
    }
    pattern_write(memory, 2 + rank);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(WORLD, "large.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    if (rank == 0) MPI_File_write_at_c(file, 1, memory.at, memory.size, MPI_BYTE, &status);
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_File_read_at_c(file, 1, memory.at, memory.size, MPI_BYTE, &status);
    MPI_Get_count_c(&status, MPI_BYTE, &count);
    CHECK_EQ(count, memory.size);
    CHECK_PATTERN(memory, 2);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"depth", depth}, {"dimensions", dimensions}, {"size", size}, {"tags", tags},
                                  {"info", info}, {"communicators", communicators}, {"requests", requests},
                                  {"no-room", no_room}, {"no-scratch", no_scratch}, {"no-descriptors", no_descriptors},
                                  {"flood", flood}, {"past-4-gib", past_4_gib}};
    const Scenario *scenario = find_scenario(argv, scenarios, LENGTH(scenarios));
    (void)argc;
    job_start(MPI_THREAD_SERIALIZED);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    scenario->run();
    return MPI_Finalize();
}
