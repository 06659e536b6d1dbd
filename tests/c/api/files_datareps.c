// ranks: 1 3
/* external32, and representations that the program registers. */
#include <arpa/inet.h>
#include <stddef.h>

#include "files.h"

/* Interleaved longs take four big-endian bytes each. The ranks have unequal numbers of slices. */
static void external_longs(void) {
    enum { MOST = 600000 };
    static long data[MOST];
    MPI_File file = open_new(MPI_MODE_DELETE_ON_CLOSE);
    MPI_Status status;
    MPI_Request request;
    MPI_Offset offset;
    MPI_Aint extent;
    int count = rank == 0 ? MOST : 1000;
    view_every(file, 4 * rank, MPI_LONG, size, "external32");
    MPI_File_get_type_extent(file, MPI_LONG, &extent);
    MPI_File_get_byte_offset(file, 5, &offset);
    CHECK(extent == 4 && offset == 4 * (5 * size + rank));
    for (int i = 0; i < count; i++) data[i] = -(i * size + rank);
    MPI_File_write_all(file, data, count, MPI_LONG, &status);
    CHECK_EQ(count_of(&status, MPI_LONG), count);
    int *found = contents(4 * ((MOST - 1L) * size + 1));
    for (int i = 0; i < count; i++) CHECK_EQ((int)ntohl(found[i * size + rank]), data[i]);

    memset(data, 0, sizeof data);
    MPI_File_iread_at_all(file, 1, data, MOST, MPI_LONG, &request);
    MPI_Wait(&request, &status);
    CHECK_EQ(count_of(&status, MPI_LONG), rank == 0 ? MOST - 1 : MOST - 2);
    for (int i = 0; i < MOST; i++) CHECK_EQ(data[i], i + 1 < count ? -((i + 1) * size + rank) : 0);
    MPI_File_close(&file);
    free(found);
}

/* A struct in memory is packed in the file, and a file that ends inside a number gives the whole ones. */
static void external_structs(void) {
    struct Item { char letter; double number; } items[2] = {{'a', 1.0}, {'b', -2.0}}, back[2] = {{0}};
    MPI_File file = open_new(MPI_MODE_DELETE_ON_CLOSE);
    MPI_Datatype item;
    MPI_Status status;
    int numbers;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offsetof(struct Item, number)},
                           (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE}, &item);
    MPI_Type_commit(&item);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL);
    MPI_File_write_all(file, items, rank == 0 ? 2 : 0, item, &status);
    char *found = contents(18);
    CHECK(!memcmp(found, "a\x3f\xf0\0\0\0\0\0\0b\xc0\0\0\0\0\0\0\0", 18));
    MPI_File_set_size(file, 17);
    MPI_File_read_at(file, 0, back, 2, item, &status);
    MPI_Get_elements(&status, item, &numbers);
    CHECK(numbers == 3 && back[0].number == 1.0 && back[1].letter == 'b' && back[1].number == 0);
    MPI_File_close(&file);
    MPI_Type_free(&item);
    free(found);
}

/* In the representation "wide" an int is a long long, plus one. The ints are every second one in memory. */
static MPI_Datatype sparse;
static int verdict, conversions;

static int wide_extent(MPI_Datatype type, MPI_Aint *extent, void *state) {
    CHECK(type == MPI_INT && state == &verdict);
    *extent = sizeof(long long);
    return MPI_SUCCESS;
}

static int widen_c(void *memory, MPI_Datatype type, MPI_Count count, void *file, MPI_Offset position, void *state) {
    int is_main;
    MPI_Is_thread_main(&is_main);
    CHECK(is_main && type == sparse);
    for (int i = 0; i < count; i++) ((long long *)file)[i] = ((int *)memory)[2 * (position + i)] + 1;
    conversions++;
    return *(int *)state;
}

static int narrow_c(void *memory, MPI_Datatype type, MPI_Count count, void *file, MPI_Offset position, void *state) {
    CHECK(type == sparse);
    for (int i = 0; i < count; i++) ((int *)memory)[2 * (position + i)] = ((long long *)file)[i] - 1;
    return *(int *)state;
}

static int widen(void *memory, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state) {
    return widen_c(memory, type, count, file, position, state);
}

static void registered(void) {
    enum { COUNT = 600000 };
    static int data[2 * COUNT];
    MPI_File file = open_new(MPI_MODE_DELETE_ON_CLOSE);
    MPI_Request request;
    MPI_Status status;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &sparse);
    MPI_Type_commit(&sparse);
    FAILS(MPI_SUCCESS, MPI_Register_datarep_c("wide", narrow_c, widen_c, wide_extent, &verdict));
    FAILS(MPI_SUCCESS, MPI_Register_datarep("one-way", MPI_CONVERSION_FN_NULL, widen, wide_extent, &verdict));
    FAILS(MPI_ERR_DUP_DATAREP, MPI_Register_datarep("wide", NULL, NULL, wide_extent, NULL));
    FAILS(MPI_ERR_DUP_DATAREP, MPI_Register_datarep("native", NULL, NULL, wide_extent, NULL));
    FAILS(MPI_ERR_ARG, MPI_Register_datarep("", NULL, NULL, wide_extent, NULL));
    FAILS(MPI_ERR_ARG, MPI_Register_datarep("no extents", NULL, NULL, NULL, NULL));

    view_every(file, 8 * rank, MPI_INT, size, "one-way");
    for (int i = 0; i < COUNT; i++) data[2 * i] = i * size + rank;
    MPI_File_write_all(file, data, COUNT, sparse, &status);
    CHECK(conversions > 1);
    long long *found = contents(8L * COUNT * size);
    for (int i = 0; i < COUNT * size; i++) CHECK_EQ(found[i], i + 1);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    FAILS(MPI_ERR_CONVERSION, MPI_File_read_at(file, 0, data, 1, sparse, &status));

    view_every(file, 8 * rank, MPI_INT, size, "wide");
    memset(data, 0, sizeof data);
    MPI_File_iread_all(file, data, COUNT, sparse, &request);
    MPI_Wait(&request, &status);
    CHECK_EQ(count_of(&status, MPI_INT), COUNT);
    for (int i = 0; i < COUNT; i++) CHECK_INTS(data + 2 * i, i * size + rank, 0);

    verdict = rank == size - 1 ? MPI_ERR_OTHER : MPI_SUCCESS;
    FAILS(MPI_ERR_CONVERSION, MPI_File_write_at_all(file, 0, data, 100, sparse, &status));
    MPI_File_close(&file);
    MPI_Type_free(&sparse);
    free(found);
}

MAIN(external_longs, external_structs, registered)
