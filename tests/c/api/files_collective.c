// ranks: 1 2 4
/* Aggregated, nonblocking and atomic access. */
#include <pthread.h>

#include "files.h"

static void set_hint(MPI_File file, const char *key, long number) {
    char value[32];
    MPI_Info info;
    snprintf(value, sizeof value, "%ld", number);
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);
}

/* Pieces of random lengths go to random ranks or to nobody. The seed also picks the hints and the form. */
static void scattered(unsigned seed) {
    enum { PIECES = 3000, LONGEST = 40, UNTOUCHED = 0xEE };
    static int lengths[PIECES], starts[PIECES];
    static unsigned char image[PIECES * LONGEST], own[PIECES * LONGEST], back[PIECES * LONGEST];
    int pieces = 0, count = 0, end = 0, form = seed % 3, idle = seed % 5;
    srand(seed);
    for (int i = 0; i < PIECES; i++) {
        int owner = rand() % (size + seed % 2), length = 1 + rand() % LONGEST;
        if (owner == idle) owner = size;
        if (owner == rank) starts[pieces] = end, lengths[pieces++] = length;
        for (; length > 0; length--, end++) {
            image[end] = owner == size ? UNTOUCHED : rand() % UNTOUCHED;
            if (owner == rank) own[count++] = image[end];
        }
    }
    MPI_File file = open_new(MPI_MODE_DELETE_ON_CLOSE);
    MPI_Datatype filetype;
    MPI_Request request;
    MPI_Status status;
    memset(back, UNTOUCHED, end);
    MPI_File_write_all(file, back, rank == 0 ? end : 0, MPI_BYTE, &status);
    MPI_Type_indexed(pieces, lengths, starts, MPI_BYTE, &filetype);
    MPI_Type_commit(&filetype);
    MPI_File_set_view(file, 0, MPI_BYTE, filetype, "native", MPI_INFO_NULL);
    set_hint(file, "cb_buffer_size", 500 + seed * seed * 97);
    set_hint(file, "cb_nodes", 1 + seed % 4);

    bytes_written = 0;
    if (form == 0) MPI_File_write_all(file, own, count, MPI_BYTE, &status);
    if (form == 1) MPI_File_iwrite_all(file, own, count, MPI_BYTE, &request), MPI_Wait(&request, &status);
    if (form == 2) MPI_File_write_all_begin(file, own, count, MPI_BYTE), MPI_File_write_all_end(file, own, &status);
    CHECK_EQ(count_of(&status, MPI_BYTE), count);
    CHECK_EQ(sum_of(bytes_written), sum_of(count));
    unsigned char *found = contents(end);
    CHECK(!memcmp(found, image, end));

    if (form == 1) MPI_File_read_at_all(file, 0, back, count, MPI_BYTE, &status);
    if (form == 2) MPI_File_iread_at_all(file, 0, back, count, MPI_BYTE, &request), MPI_Wait(&request, &status);
    if (form == 0) MPI_File_read_at_all_begin(file, 0, back, count, MPI_BYTE), MPI_File_read_at_all_end(file, back, &status);
    CHECK_EQ(count_of(&status, MPI_BYTE), count);
    CHECK(!memcmp(back, own, count));
    MPI_File_close(&file);
    MPI_Type_free(&filetype);
    free(found);
}

static void irregular_views(void) {
    for (unsigned seed = 0; seed < 30; seed++) scattered(seed);
}

/* Far into a file, the ranks' ints alternate. A few system calls do it all, unless a hint forbids that. */
static void aggregation(void) {
    enum { COUNT = 20000 };
    static int data[COUNT + 9];
    const MPI_Offset far = 5LL << 30;
    MPI_File file = open_new(MPI_MODE_DELETE_ON_CLOSE);
    MPI_Status status;
    MPI_Info info;
    view_every(file, far + rank * sizeof(int), MPI_INT, size, "native");
    for (int i = 0; i < COUNT; i++) data[i] = i * size + rank;
    calls = 0;
    MPI_File_write_all(file, data, COUNT, MPI_INT, &status);
    CHECK(sum_of(calls) < 10);

    /* Everyone reads the same ints, on past the end of the file. */
    view_every(file, far, MPI_INT, 2, "native");
    set_hint(file, "cb_buffer_size", 9999);
    int there = COUNT * size / 2, asked = there < COUNT ? there + 9 : COUNT + 9, skipped = there + 9 - asked;
    data[asked - 9] = -1;
    MPI_File_read_at_all(file, skipped, data, asked, MPI_INT, &status);
    CHECK_EQ(count_of(&status, MPI_INT), asked - 9);
    for (int i = 0; i <= asked - 9; i++) CHECK_EQ(data[i], i < asked - 9 ? 2 * (skipped + i) : -1);

    MPI_Info_create(&info);
    MPI_Info_set(info, "collective_buffering", "false");
    MPI_File_set_info(file, info);
    view_every(file, rank * sizeof(int), MPI_INT, size, "native");
    calls = 0;
    MPI_File_write_all(file, data, 100, MPI_INT, &status);
    CHECK_EQ(calls, size > 1 ? 100 : 1);
    MPI_Info_free(&info);
    MPI_File_close(&file);
}

/* The call returns while its write is held back, and the write then ends with no further call. */
static void nonblocking_returns_early(void) {
    enum { BYTES = 1 << 20 };
    static char data[BYTES];
    MPI_File file = open_new(MPI_MODE_DELETE_ON_CLOSE);
    MPI_Request request;
    MPI_Status status;
    int done;
    held = 1;
    bytes_written = 0;
    MPI_File_iwrite_at(file, rank * BYTES, data, BYTES, MPI_BYTE, &request);
    MPI_Test(&request, &done, &status);
    CHECK(!done);
    held = 0;
    while (bytes_written < BYTES) usleep(100);
    MPI_Wait(&request, &status);
    CHECK_EQ(count_of(&status, MPI_BYTE), BYTES);
    MPI_File_close(&file);
}

/* Each rank starts its collectives, and finishes an independent write, before the next starts any.
   Then rank 0 stays in a receive until the last rank's collectives have ended. */
static void nonblocking_collectives_wait_for_nobody(void) {
    enum { COUNT = 50000, STARTED = 3 };
    static int data[STARTED][COUNT];
    MPI_File file = open_new(MPI_MODE_DELETE_ON_CLOSE);
    MPI_Request requests[STARTED], own;
    view_every(file, rank * sizeof(int), MPI_INT, size, "native");
    if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    for (int n = 0; n < STARTED; n++) {
        for (int i = 0; i < COUNT; i++) data[n][i] = (n * COUNT + i) * size + rank;
        if (n < STARTED - 1) MPI_File_iwrite_all(file, data[n], COUNT, MPI_INT, &requests[n]);
        else MPI_File_iwrite(file, data[n], COUNT, MPI_INT, &own), MPI_Wait(&own, MPI_STATUS_IGNORE);
    }
    if (rank == size - 1) MPI_Waitall(STARTED - 1, requests, MPI_STATUSES_IGNORE);
    if (size > 1) MPI_Send(NULL, 0, MPI_INT, right, 0, WORLD);
    if (size > 1 && rank == 0) MPI_Recv(NULL, 0, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(STARTED - 1, requests, MPI_STATUSES_IGNORE);
    settle(file);
    int *found = contents(sizeof data * size);
    for (int i = 0; i < STARTED * COUNT * size; i++) CHECK_EQ(found[i], i);
    MPI_File_close(&file);
    free(found);
}

enum { PIECES = 64, WRITERS = 2 };

static void *contend(void *file) {
    static atomic_int serial;
    int data[PIECES];
    MPI_Request request;
    for (int round = 0; round < 150; round++) {
        int mark = ++serial * size + rank;
        for (int i = 0; i < PIECES; i++) data[i] = mark;
        if (round % 2) MPI_File_write_at(*(MPI_File *)file, 0, data, PIECES, MPI_INT, MPI_STATUS_IGNORE);
        else MPI_File_iwrite_at(*(MPI_File *)file, 0, data, PIECES, MPI_INT, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_File_read_at(*(MPI_File *)file, 0, data, PIECES, MPI_INT, MPI_STATUS_IGNORE);
        for (int i = 0; i < PIECES; i++) CHECK_EQ(data[i], data[0]);
    }
    return NULL;
}

/* Threads of every rank write and read the same scattered ints, and nobody sees a mixture. */
static void atomic_mode(void) {
    MPI_File file = open_new(MPI_MODE_DELETE_ON_CLOSE);
    pthread_t threads[WRITERS];
    view_every(file, 0, MPI_INT, 2000, "native");
    MPI_File_set_atomicity(file, 1);
    for (int i = 0; i < WRITERS; i++) CHECK_EQ(pthread_create(&threads[i], NULL, contend, &file), 0);
    for (int i = 0; i < WRITERS; i++) pthread_join(threads[i], NULL);
    MPI_File_close(&file);
}

MAIN(irregular_views, aggregation, nonblocking_returns_early, nonblocking_collectives_wait_for_nobody, atomic_mode)
