// ranks: 1 3
#include <unistd.h>

#include "common.h"

static char path[4096];

static MPI_File open_new(int extra) {
    MPI_File file;
    const char *folder = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/weft-file-test-%d", folder ? folder : "/tmp", getpid());
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, WORLD);
    int mode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | extra;
    CHECK_EQ(MPI_File_open(WORLD, path, mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

static void settle(MPI_File file) {
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
}

static void offsets_and_pointers(void) {
    MPI_File file = open_new(0);
    MPI_Offset offset;
    MPI_Status status;
    MPI_Request request;
    int own[2] = {rank, -rank}, all[2 * MOST_RANKS + 1];
    MPI_File_write_at_all(file, rank * sizeof own, own, 2, MPI_INT, &status);
    CHECK_EQ(count_of(&status, MPI_INT), 2);
    settle(file);
    MPI_File_read(file, all, LENGTH(all), MPI_INT, &status);
    CHECK_EQ(count_of(&status, MPI_INT), 2 * size);
    for (int i = 0; i < size; i++) CHECK_INTS(all + 2 * i, i, -i);
    MPI_File_seek(file, -4, MPI_SEEK_END);
    MPI_File_iread(file, own, 1, MPI_INT, &request);
    MPI_Wait(&request, &status);
    MPI_File_get_position(file, &offset);
    CHECK(own[0] == 1 - size && offset == 8 * size);
    MPI_Barrier(WORLD);
    MPI_File_set_size(file, 5);
    MPI_File_close(&file);

    CHECK_EQ(MPI_File_open(WORLD, path, MPI_MODE_RDONLY | MPI_MODE_APPEND, MPI_INFO_NULL, &file), 0);
    MPI_File_get_position(file, &offset);
    CHECK_EQ(offset, 5);
    CHECK_EQ(class_of(MPI_File_write(file, own, 1, MPI_INT, &status)), MPI_ERR_READ_ONLY);
    MPI_File_close(&file);
    if (rank == 0) CHECK_EQ(MPI_File_delete(path, MPI_INFO_NULL), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    int code = MPI_File_open(WORLD, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    CHECK_EQ(class_of(code), MPI_ERR_NO_SUCH_FILE);
}

/* The ranks interleave blocks in the file, from every second int in memory: more than is staged at once. */
static void views(void) {
    enum { BLOCK = 1000, BLOCKS = 2200, COUNT = BLOCK * BLOCKS, HEADER = 12 };
    MPI_File file = open_new(MPI_MODE_DELETE_ON_CLOSE);
    MPI_Datatype block, tile, sparse;
    MPI_Offset offset;
    int *data = malloc(2 * COUNT * sizeof(int));
    MPI_Type_create_indexed_block(1, BLOCK, (int[]){rank * BLOCK}, MPI_INT, &block);
    MPI_Type_create_resized(block, 0, size * BLOCK * sizeof(int), &tile);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &sparse);
    MPI_Type_commit(&tile);
    MPI_Type_commit(&sparse);
    MPI_File_set_view(file, HEADER, MPI_INT, tile, "native", MPI_INFO_NULL);
    MPI_File_set_atomicity(file, 1);
    for (int i = 0; i < COUNT; i++) data[2 * i] = (i / BLOCK * size + rank) * BLOCK + i % BLOCK;
    MPI_File_write_all_begin(file, data, COUNT, sparse);
    MPI_File_write_all_end(file, data, MPI_STATUS_IGNORE);
    settle(file);
    MPI_File_get_byte_offset(file, BLOCK + 1, &offset);
    CHECK_EQ(offset, HEADER + ((size + rank) * BLOCK + 1) * sizeof(int));
    MPI_File_seek(file, 0, MPI_SEEK_END);
    MPI_File_get_position(file, &offset);
    CHECK_EQ(offset, COUNT);

    MPI_File_set_view(file, HEADER, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_read_at_all(file, rank * COUNT, data + 1, COUNT, sparse, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++) CHECK_EQ(data[2 * i + 1], rank * COUNT + i);
    MPI_File_close(&file);
    MPI_Barrier(WORLD);
    CHECK(access(path, F_OK) != 0);
    MPI_Type_free(&block);
    MPI_Type_free(&tile);
    MPI_Type_free(&sparse);
    free(data);
}

MAIN(offsets_and_pointers, views)
