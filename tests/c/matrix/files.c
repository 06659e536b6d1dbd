/* File access. */
#include "matrix.h"

/* Each rank writes its part of a file and reads its neighbour's. */
static void through_file(Cell *c, bool collective) {
    MPI_File file;
    char name[64];
    int owner = getpid(), mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_Bcast(&owner, 1, MPI_INT, 0, WORLD);
    snprintf(name, sizeof name, "matrix-%d-%llx", owner, (unsigned long long)c->seed);
    open_buffers(c, c->block, c->block);
    expect(c, 0, c->block, previous, 0);
    MPI_Offset share = c->block * c->in.unit.size;
    CHECK_EQ(MPI_File_open(WORLD, name, mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    load(c);
    (collective ? MPI_File_write_at_all : MPI_File_write_at)(file, rank * share, UNITS(c->in, 0, c->block),
                                                             MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
    (collective ? MPI_File_read_at_all : MPI_File_read_at)(file, previous * share, UNITS(c->out, 0, c->block),
                                                           MPI_STATUS_IGNORE);
    verify(c);
    MPI_File_close(&file);
}

static void file_independent(Cell *c) { through_file(c, false); }
static void file_collective(Cell *c) { through_file(c, true); }

const Call FILE_CALLS[] = {
    {"File_write_at", file_independent, 1, MOVES},
    {"File_write_at_all", file_collective, 1, MOVES},
    {0},
};
