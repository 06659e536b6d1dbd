/* Calls that touch a buffer without sending it. */
#include "matrix.h"

static Recipe as_bytes(Recipe recipe, Shape shape) {
    return (Recipe){shape, 1, recipe.elements * recipe.element, 1};
}

/* On one kind of machine the packed form is the bytes in order, which lets each direction stand alone. */
static void pack(Cell *c) {
    int position = 0;
    c->out_recipe = as_bytes(c->in_recipe, c->in_place ? ODD_BYTES : CONTIGUOUS);
    open_buffers(c, c->block, c->block);
    expect(c, 0, c->block, rank, 0);
    load(c);
    int size = c->block * c->in.unit.size, half = c->block / 2;
    MPI_Pack(UNITS(c->in, 0, half), c->out.base, size, &position, WORLD);
    MPI_Pack(UNITS(c->in, half, c->block - half), c->out.base, size, &position, WORLD);
    CHECK_EQ(position, size);
    verify(c);
}

static void unpack(Cell *c) {
    int position = 0;
    c->out_recipe = c->in_recipe;
    c->in_recipe = as_bytes(c->out_recipe, c->in_place ? ODD_BYTES : CONTIGUOUS);
    open_buffers(c, c->block, c->block);
    expect(c, 0, c->block, rank, 0);
    load(c);
    int size = c->block * c->in.unit.size, half = c->block / 2;
    MPI_Unpack(c->in.base, size, &position, UNITS(c->out, 0, half), WORLD);
    MPI_Unpack(c->in.base, size, &position, UNITS(c->out, half, c->block - half), WORLD);
    CHECK_EQ(position, size);
    verify(c);
}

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

const Call LOCAL_CALLS[] = {
    {"Pack", pack, 1, MOVES},
    {"Unpack", unpack, 1, MOVES},
    {"File_write_at", file_independent, 1, MOVES},
    {"File_write_at_all", file_collective, 1, MOVES},
    {0},
};
