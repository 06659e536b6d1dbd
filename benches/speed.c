/* `speed KIND`: times common patterns of communication under any MPI, on one kind of memory.
   Prints "pattern microseconds" for each, after checking the data that the timed route delivers. */
#include <stdio.h>
#include <stdlib.h>

#include "timing.h"

enum { KIB = 1 << 10, MIB = 1 << 20, ROOM = 32 * MIB, BURST = 32, EDGE = 96 };

static Memory out, in;
static MPI_Datatype faces[3][2];

/* A pattern's `source` says what word `i` of `in` holds afterwards. */
typedef struct {
    const char *name;
    void (*run)(int words);
    uint32_t (*source)(size_t i, int words);
    int bytes[4];
    int repeats; /* transfers in one run, among which its time is divided */
} Pattern;

static uint32_t sent_by(int sender, size_t i) { return pattern_word(i, sender + 1) % 1000003; }
static const uint32_t UNTOUCHED = 0;

/* Round the ring and back to the first rank. */
static void relay(int words) {
    if (rank == 0) MPI_Send(out.at, words, MPI_UINT32_T, next, 0, WORLD);
    MPI_Recv(in.at, words, MPI_UINT32_T, previous, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank != 0) MPI_Send(out.at, words, MPI_UINT32_T, next, 0, WORLD);
}
static uint32_t relayed(size_t i, int words) { return i < (size_t)words ? sent_by(previous, i) : UNTOUCHED; }

static void burst(int words) {
    MPI_Request requests[2 * BURST];
    for (int i = 0; i < BURST; i++)
        MPI_Irecv(in.at + 4 * i * words, words, MPI_UINT32_T, previous, i, WORLD, &requests[i]);
    for (int i = 0; i < BURST; i++)
        MPI_Isend(out.at + 4 * i * words, words, MPI_UINT32_T, next, i, WORLD, &requests[BURST + i]);
    MPI_Status statuses[2 * BURST];
    MPI_Waitall(2 * BURST, requests, statuses);
}
static uint32_t after_burst(size_t i, int words) { return relayed(i, BURST * words); }

static void allreduce(int words) { MPI_Allreduce(out.at, in.at, words, MPI_UINT32_T, MPI_SUM, WORLD); }
static uint32_t summed(size_t i, int words) {
    uint32_t sum = UNTOUCHED;
    for (int sender = 0; sender < ranks && i < (size_t)words; sender++) sum += sent_by(sender, i);
    return sum;
}

static void alltoall(int words) {
    MPI_Alltoall(out.at, words / ranks, MPI_UINT32_T, in.at, words / ranks, MPI_UINT32_T, WORLD);
}
static uint32_t transposed(size_t i, int words) {
    size_t block = words / ranks;
    return i < block * ranks ? sent_by(i / block, rank * block + i % block) : UNTOUCHED;
}

/* The six faces of a cube, as subarray types. They leave out the edges, so that no two overlap. */
static void halo(int words) {
    (void)words;
    MPI_Request requests[12];
    for (int i = 0; i < 6; i++) {
        MPI_Irecv(in.at, 1, faces[i / 2][i % 2], previous, i, WORLD, &requests[i]);
        MPI_Isend(out.at, 1, faces[i / 2][i % 2], next, i, WORLD, &requests[6 + i]);
    }
    MPI_Status statuses[12];
    MPI_Waitall(12, requests, statuses);
}
static uint32_t on_faces(size_t i, int words) {
    int outer = 0;
    for (size_t rest = i, axis = 0; axis < 3; rest /= EDGE, axis++)
        outer += rest % EDGE == 0 || rest % EDGE == EDGE - 1;
    return i < (size_t)words && outer == 1 ? sent_by(previous, i) : UNTOUCHED;
}

static void make_faces(void) {
    for (int i = 0; i < 6; i++) {
        int whole[] = {EDGE, EDGE, EDGE}, part[] = {EDGE - 2, EDGE - 2, EDGE - 2}, start[] = {1, 1, 1};
        part[i / 2] = 1, start[i / 2] = i % 2 * (EDGE - 1);
        MPI_Type_create_subarray(3, whole, part, start, MPI_ORDER_C, MPI_UINT32_T, &faces[i / 2][i % 2]);
        MPI_Type_commit(&faces[i / 2][i % 2]);
    }
}

static const Pattern PATTERNS[] = {
    {"relay", relay, relayed, {8, 32 * KIB, 2 * MIB, 32 * MIB}, 0},
    {"burst", burst, after_burst, {256, 256 * KIB}, BURST},
    {"allreduce", allreduce, summed, {8, 256 * KIB, 32 * MIB}, 1},
    {"alltoall", alltoall, transposed, {KIB, 256 * KIB, 32 * MIB}, 1},
    {"halo", halo, on_faces, {4 * EDGE * EDGE * EDGE}, 1},
};

typedef struct {
    const Pattern *pattern;
    int words;
} Row;

static void run_row(const void *what, int runs) {
    const Row *row = what;
    for (int i = 0; i < runs; i++) row->pattern->run(row->words);
}

static void write_and_wait(Memory memory, const uint32_t *image) {
    memory_write(memory, 0, image, ROOM);
    if (memory.kind != HOST) CU(cuCtxSynchronize());
}

static void check(const Pattern *pattern, int words, uint32_t *image) {
    memset(image, UNTOUCHED, ROOM);
    write_and_wait(in, image);
    pattern->run(words);
    memory_read(in, 0, image, ROOM);
    for (size_t i = 0; i < ROOM / 4; i++) CHECK_EQ(image[i], pattern->source(i, words));
}

int main(int argc, char **argv) {
    Kind kind = start_with_kind(argc, argv, MPI_THREAD_SINGLE);
    CHECK(ranks > 1);
    make_faces();
    out = memory_new(kind, ROOM), in = memory_new(kind, ROOM);
    uint32_t *image = malloc(ROOM);
    for (size_t i = 0; i < ROOM / 4; i++) image[i] = sent_by(rank, i);
    write_and_wait(out, image);
    for (const Pattern *pattern = PATTERNS; pattern < PATTERNS + LENGTH(PATTERNS); pattern++)
        for (size_t i = 0; i < LENGTH(pattern->bytes) && pattern->bytes[i]; i++) {
            int bytes = pattern->bytes[i];
            double seconds = measure(run_row, &(Row){pattern, bytes / 4});
            check(pattern, bytes / 4, image);
            print_row(pattern->name, bytes, seconds / (pattern->repeats ? pattern->repeats : ranks));
        }
    free(image);
    return MPI_Finalize();
}
