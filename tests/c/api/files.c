// ranks: 1 3
/* Opening, offsets, pointers, views and hints. */
#include "files.h"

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

static MPI_Offset shared_position(MPI_File file) {
    MPI_Offset offset;
    MPI_Barrier(WORLD);
    MPI_File_get_position_shared(file, &offset);
    MPI_Barrier(WORLD);
    return offset;
}

/* Every record lands once, and rank 0 stays outside MPI until the others have written theirs. */
static void shared_pointer(void) {
    enum { RECORDS = 200 };
    MPI_File file = open_new(MPI_MODE_DELETE_ON_CLOSE);
    MPI_Request request;
    int seen[MOST_RANKS * RECORDS] = {0}, record;
    MPI_File_set_view(file, 8, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    while (rank == 0 && size > 1 && size_on_disk() < 8 + (size - 1) * RECORDS * 4) usleep(1000);
    for (int i = 0; i < RECORDS; i++) {
        record = rank * RECORDS + i;
        if (i % 2) MPI_File_write_shared(file, &record, 1, MPI_INT, MPI_STATUS_IGNORE);
        else MPI_File_iwrite_shared(file, &record, 1, MPI_INT, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    settle(file);
    CHECK_EQ(shared_position(file), size * RECORDS);
    MPI_File_seek_shared(file, -size * RECORDS, MPI_SEEK_END);
    for (int i = 0; i < RECORDS; i++) {
        MPI_File_read_shared(file, &record, 1, MPI_INT, MPI_STATUS_IGNORE);
        seen[record]++;
    }
    MPI_Allreduce(MPI_IN_PLACE, seen, size * RECORDS, MPI_INT, MPI_SUM, WORLD);
    for (int i = 0; i < size * RECORDS; i++) CHECK_EQ(seen[i], 1);
    MPI_File_seek_shared(file, -3, MPI_SEEK_CUR);
    CHECK_EQ(shared_position(file), size * RECORDS - 3);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    CHECK_EQ(shared_position(file), 0);
    MPI_File_close(&file);
}

/* Rank r writes r ints, twice over, and a second opening appends. */
static void ordered(void) {
    MPI_File file = open_new(0);
    MPI_Status status;
    int own[MOST_RANKS], all[MOST_RANKS * MOST_RANKS], each = size * (size - 1) / 2;
    for (int i = 0; i < rank; i++) own[i] = rank;
    MPI_File_write_ordered(file, own, rank, MPI_INT, &status);
    CHECK_EQ(count_of(&status, MPI_INT), rank);
    MPI_File_close(&file);
    file = reopen(MPI_MODE_RDWR | MPI_MODE_APPEND | MPI_MODE_DELETE_ON_CLOSE);
    CHECK_EQ(shared_position(file), each * sizeof(int));
    MPI_File_write_ordered_begin(file, own, rank, MPI_INT);
    MPI_File_write_ordered_end(file, own, &status);
    settle(file);
    MPI_File_read_at(file, 0, all, LENGTH(all), MPI_INT, &status);
    CHECK_EQ(count_of(&status, MPI_INT), 2 * each);
    for (int r = 0, at = 0; r < size; r++)
        for (int i = 0; i < r; i++, at++) CHECK(all[at] == r && all[each + at] == r);
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    MPI_File_read_ordered(file, all, rank, MPI_INT, &status);
    MPI_File_read_ordered_begin(file, all + rank, rank, MPI_INT);
    MPI_File_read_ordered_end(file, all + rank, &status);
    for (int i = 0; i < 2 * rank; i++) CHECK_EQ(all[i], rank);
    MPI_File_close(&file);
}

/* A header of bytes and then a view of big-endian shorts, through a pipe that rank 0 drains. */
static void sequential(void) {
    unsigned char found[3 * MOST_RANKS + 1], letter = 'a' + rank;
    short number = 0x100 + rank;
    char name[MPI_MAX_DATAREP_STRING];
    MPI_Datatype etype, filetype;
    MPI_Offset start;
    choose_path();
    int reader = rank == 0 && mkfifo(path, 0600) == 0 ? open(path, O_RDONLY | O_NONBLOCK) : -1;
    MPI_Barrier(WORLD);
    MPI_File file = reopen(MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE);
    MPI_File_write_ordered(file, &letter, 1, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_SHORT, MPI_SHORT, "external32", MPI_INFO_NULL);
    MPI_File_get_view(file, &start, &etype, &filetype, name);
    CHECK(start == size && etype == MPI_SHORT && !strcmp(name, "external32"));
    MPI_File_write_ordered(file, &number, 1, MPI_SHORT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    if (rank > 0) return;
    CHECK_EQ(read(reader, found, sizeof found), 3 * size);
    for (int r = 0; r < size; r++)
        CHECK(found[r] == 'a' + r && found[size + 2 * r] == 1 && found[size + 2 * r + 1] == r);
    close(reader);
}

static void check_hint(MPI_File file, const char *key, const char *wanted) {
    char value[MPI_MAX_INFO_VAL];
    int length = sizeof value, found;
    MPI_Info info;
    MPI_File_get_info(file, &info);
    MPI_Info_get_string(info, key, &length, value, &found);
    if (!found || strncmp(value, wanted, strlen(wanted))) FAIL("%s is not %s", key, wanted);
    MPI_Info_free(&info);
}

static void hints(void) {
    MPI_File file;
    MPI_Info info;
    struct stat facts;
    choose_path();
    MPI_Info_create(&info);
    MPI_Info_set(info, "file_perm", "0400");
    MPI_Info_set(info, "cb_buffer_size", "12345");
    MPI_Info_set(info, "cb_nodes", "999");
    int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE;
    if (rank == 0) {
        CHECK_EQ(MPI_File_open(MPI_COMM_SELF, path, mode, info, &file), MPI_SUCCESS);
        CHECK(stat(path, &facts) == 0 && (facts.st_mode & 0777) == 0400);
        check_hint(file, "cb_nodes", "1");
        check_hint(file, "cb_buffer_size", "12345");
        check_hint(file, "mpi_memory_alloc_kinds", "mpi,system");
        MPI_Info_set(info, "cb_buffer_size", "lots");
        MPI_Info_set(info, "collective_buffering", "false");
        MPI_File_set_info(file, info);
        check_hint(file, "cb_buffer_size", "12345");
        check_hint(file, "collective_buffering", "false");
        MPI_File_close(&file);

        /* The name is reported as it was given, and the file is found again from any folder. */
        *strrchr(path, '/') = 0;
        const char *name = path + strlen(path) + 1;
        CHECK_EQ(chdir(path), 0);
        CHECK_EQ(MPI_File_open(MPI_COMM_SELF, name, mode, info, &file), MPI_SUCCESS);
        check_hint(file, "filename", name);
        CHECK_EQ(chdir("/"), 0);
        CHECK_EQ(MPI_File_close(&file), MPI_SUCCESS);
    }
    MPI_Info_free(&info);
}

/* A fine stride is read in a few large pieces, and the count stops at the end of the file. */
static void sieving(void) {
    enum { COUNT = 300000 };
    MPI_File file = open_new(MPI_MODE_DELETE_ON_CLOSE);
    MPI_Status status;
    int *data = malloc(COUNT * sizeof(int));
    for (int i = 0; i < COUNT; i++) data[i] = i;
    MPI_File_write_at_all(file, 0, data, rank == 0 ? COUNT - 1 : 0, MPI_INT, &status);
    settle(file);
    view_every(file, 2 * sizeof(int), MPI_INT, 3, "native");
    calls = 0;
    MPI_File_read(file, data, COUNT, MPI_INT, &status);
    CHECK(calls > 0 && calls < 20);
    CHECK_EQ(count_of(&status, MPI_INT), COUNT / 3 - 1);
    for (int i = 0; i < COUNT; i++) CHECK_EQ(data[i], i < COUNT / 3 - 1 ? 3 * i + 2 : i);
    MPI_File_close(&file);
    free(data);
}

MAIN(offsets_and_pointers, views, shared_pointer, ordered, sequential, sieving, hints)
