// ranks: 1 3
/* Bad arguments, calls out of sequence, and writes that fail. */
#include <signal.h>
#include <sys/resource.h>

#include "files.h"

enum { COUNT = 100000 };
static int data[COUNT];
static MPI_Status status;

static MPI_File forgiving(MPI_File file) {
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    return file;
}

/* Tries a filetype of two ints at these byte displacements, on the last rank only. */
static int view_of_pair(MPI_File file, MPI_Aint first, MPI_Aint second) {
    MPI_Datatype pair;
    MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){first, second}, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    int code = MPI_File_set_view(file, 0, MPI_INT, rank == size - 1 ? pair : MPI_INT, "native", MPI_INFO_NULL);
    MPI_Type_free(&pair);
    return code;
}

static void bad_views(void) {
    MPI_File file = forgiving(open_new(0));
    MPI_Offset offset;
    MPI_Info none = MPI_INFO_NULL;
    MPI_File_set_view(file, 40, MPI_INT, MPI_INT, "internal", none);
    FAILS(MPI_ERR_IO, view_of_pair(file, -4, 0));
    FAILS(MPI_ERR_IO, view_of_pair(file, 8, 0));
    FAILS(MPI_ERR_IO, view_of_pair(file, 4, 4));
    FAILS(MPI_ERR_TYPE, view_of_pair(file, 0, 6));
    FAILS(MPI_ERR_TYPE, MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", none));
    FAILS(MPI_ERR_TYPE, MPI_File_set_view(file, 0, MPI_INT, MPI_FLOAT, "external32", none));
    FAILS(MPI_ERR_ARG, MPI_File_set_view(file, -1, MPI_INT, MPI_INT, "native", none));
    FAILS(MPI_ERR_ARG, MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", none));
    FAILS(MPI_ERR_UNSUPPORTED_DATAREP, MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "roman", none));
    if (size > 1) {
        MPI_Datatype own = rank ? MPI_INT : MPI_SHORT;
        FAILS(MPI_ERR_NOT_SAME, MPI_File_set_view(file, 0, own, own, "native", none));
        FAILS(MPI_ERR_NOT_SAME, MPI_File_set_view(file, 0, MPI_INT, MPI_INT, rank ? "native" : "external32", none));
        FAILS(MPI_ERR_NOT_SAME, MPI_File_seek_shared(file, rank, MPI_SEEK_SET));
    }
    MPI_File_get_byte_offset(file, 1, &offset);
    CHECK_EQ(offset, 44);
    FAILS(MPI_ERR_TYPE, MPI_File_write(file, data, 3, MPI_BYTE, &status));
    FAILS(MPI_ERR_ARG, MPI_File_write_at(file, 0x7ffffffffffffff0, data, 1, MPI_INT, &status));
    FAILS(MPI_ERR_ARG, MPI_File_seek_shared(file, -1, MPI_SEEK_SET));
    FAILS(MPI_ERR_ARG, MPI_File_write_at_all(file, -(rank == 0), data, 0, MPI_INT, &status));
    MPI_File_write_at_all(file, 0, (int[]){7}, rank == 0, MPI_INT, &status);
    MPI_File_close(&file);

    /* A file that is only read may be viewed through a type that has bytes twice. */
    file = reopen(MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    view_of_pair(file, 40, 40);
    MPI_File_read_all(file, data, 2, MPI_INT, &status);
    if (rank == size - 1) CHECK_INTS(data, 7, 7);
    MPI_File_close(&file);
}

static void sequential_mode(void) {
    MPI_Offset offset;
    choose_path();
    MPI_File file = forgiving(reopen(MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE));
    FAILS(MPI_ERR_ARG, MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_write(file, data, 1, MPI_INT, &status));
    FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_write_at_all(file, 0, data, 1, MPI_INT, &status));
    FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_seek(file, 0, MPI_SEEK_SET));
    FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
    FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_get_position_shared(file, &offset));
    FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_set_size(file, 0));
    FAILS(MPI_ERR_ACCESS, MPI_File_read_shared(file, data, 1, MPI_INT, &status));
    MPI_File_close(&file);
    FAILS(MPI_ERR_BAD_FILE, MPI_File_open(WORLD, ".", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
}

static void intercommunicator(void) {
    MPI_Comm half, both;
    MPI_File file;
    if (size == 1) return;
    choose_path();
    MPI_Comm_split(WORLD, rank > 0, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank == 0, 0, &both);
    FAILS(MPI_ERR_COMM, MPI_File_open(both, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    CHECK(file == MPI_FILE_NULL && access(path, F_OK) != 0);
    MPI_Comm_free(&both);
    MPI_Comm_free(&half);
}

static void split_sequence(void) {
    MPI_File file = forgiving(open_new(MPI_MODE_DELETE_ON_CLOSE));
    MPI_Offset offset;
    FAILS(MPI_ERR_IO, MPI_File_write_all_end(file, data, &status));
    FAILS(MPI_SUCCESS, MPI_File_write_all_begin(file, data, 2, MPI_INT));
    FAILS(MPI_ERR_IO, MPI_File_write_all_begin(file, data, 2, MPI_INT));
    FAILS(MPI_ERR_IO, MPI_File_read_all(file, data, 2, MPI_INT, &status));
    FAILS(MPI_ERR_IO, MPI_File_read_all_end(file, data, &status));
    FAILS(MPI_ERR_IO, MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    FAILS(MPI_SUCCESS, MPI_File_write_all_end(file, data, &status));
    MPI_File_get_position(file, &offset);
    CHECK(count_of(&status, MPI_INT) == 2 && offset == 8);
    MPI_File_write_all_begin(file, data, 2, MPI_INT);
    FAILS(MPI_ERR_IO, MPI_File_close(&file));
}

/* Every form of collective write fails with this class on every rank, aggregated or not. */
static void collectives_fail(MPI_File file, int class) {
    MPI_Request request;
    for (int interleaved = 0; interleaved < 2; interleaved++) {
        view_every(file, rank * (interleaved ? sizeof(int) : sizeof data), MPI_INT, interleaved ? size : 1, "native");
        FAILS(class, MPI_File_write_at_all(file, 0, data, COUNT, MPI_INT, &status));
        FAILS(MPI_SUCCESS, MPI_File_iwrite_at_all(file, 0, data, COUNT, MPI_INT, &request));
        FAILS(class, MPI_Wait(&request, &status));
        FAILS(MPI_SUCCESS, MPI_File_write_at_all_begin(file, 0, data, COUNT, MPI_INT));
        FAILS(class, MPI_File_write_at_all_end(file, data, &status));
    }
}

static void full_device(void) {
    MPI_Request request;
    MPI_Offset offset;
    strcpy(path, "/dev/full");
    MPI_File file = forgiving(reopen(MPI_MODE_WRONLY));
    FAILS(MPI_ERR_NO_SPACE, MPI_File_write(file, data, 1, MPI_INT, &status));
    MPI_File_get_position(file, &offset);
    CHECK_EQ(offset, 0);
    FAILS(MPI_ERR_NO_SPACE, MPI_File_write_ordered(file, data, rank == 0, MPI_INT, &status));
    collectives_fail(file, MPI_ERR_NO_SPACE);
    FAILS(MPI_SUCCESS, MPI_File_sync(file));

    /* The failure of a request that was freed is not lost. */
    if (rank == 0) MPI_File_iwrite(file, data, COUNT, MPI_INT, &request), MPI_Request_free(&request);
    FAILS(MPI_ERR_NO_SPACE, MPI_File_close(&file));
}

/* The kernel cuts short only the write of the file's last bytes. */
static void size_limit(void) {
    MPI_File file = forgiving(open_new(MPI_MODE_DELETE_ON_CLOSE));
    struct rlimit before, limit;
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    limit = (struct rlimit){size * sizeof data - 1, before.rlim_max};
    CHECK_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    collectives_fail(file, MPI_ERR_NO_SPACE);
    FAILS(MPI_ERR_NO_SPACE, MPI_File_preallocate(file, size * sizeof data));
    setrlimit(RLIMIT_FSIZE, &before);
    MPI_File_close(&file);
}

static void quota_and_short_writes(void) {
    MPI_File file = forgiving(open_new(MPI_MODE_DELETE_ON_CLOSE));
    refusal = rank == size - 1 ? EDQUOT : 0;
    collectives_fail(file, MPI_ERR_QUOTA);
    refusal = 0;
    longest = 1001;
    for (int i = 0; i < COUNT; i++) data[i] = i * size + rank;
    FAILS(MPI_SUCCESS, MPI_File_write_at_all(file, 0, data, COUNT, MPI_INT, &status));
    int *found = contents(size * sizeof data);
    for (int i = 0; i < size * COUNT; i++) CHECK_EQ(found[i], i);
    MPI_File_close(&file);
    free(found);
}

MAIN(bad_views, sequential_mode, intercommunicator, split_sequence, full_device, size_limit, quota_and_short_writes)
