/* File access. Each rank writes its data to a file, and reads back its own or its neighbour's. */
#include "matrix.h"

#define DATA_IN UNITS(c->in, 0, c->block)
#define DATA_OUT UNITS(c->out, 0, c->block)

/* Makes a call in the cell's form, and waits for it. */
#define ACCESS(name, ...)                                                          \
    do {                                                                           \
        if (c->form == BLOCKING) MPI_File_##name(__VA_ARGS__, MPI_STATUS_IGNORE); \
        else MPI_File_i##name(__VA_ARGS__, c->requests);                           \
        MPI_Wait(c->requests, MPI_STATUS_IGNORE);                                  \
    } while (0)

/* The ranks share a node, so they see each other's writes without MPI_File_sync, which is slow. */
static MPI_File begin(Cell *c, int source) {
    MPI_File file;
    char name[64];
    int owner = getpid(), mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_Bcast(&owner, 1, MPI_INT, 0, WORLD);
    snprintf(name, sizeof name, "matrix-%d-%llx", owner, (unsigned long long)c->seed);
    open_buffers(c, c->block, c->block);
    expect(c, 0, c->block, source, 0);
    CHECK_EQ(MPI_File_open(WORLD, name, mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

static void end(Cell *c, MPI_File file) {
    verify(c);
    MPI_File_close(&file);
}

/* The file is dealt to the ranks in pieces of an odd length. This views one rank's. */
static void view_pieces(MPI_File file, int owner, const char *datarep) {
    enum { PIECE = 333 };
    MPI_Datatype pieces;
    MPI_Type_create_subarray(1, (int[]){ranks * PIECE}, (int[]){PIECE}, (int[]){owner * PIECE}, MPI_ORDER_C,
                             MPI_BYTE, &pieces);
    MPI_Type_commit(&pieces);
    MPI_File_set_view(file, 5, MPI_BYTE, pieces, datarep, MPI_INFO_NULL);
    MPI_Type_free(&pieces);
}

static void at_offsets(Cell *c) {
    MPI_File file = begin(c, previous);
    MPI_Offset share = c->block * c->in.unit.size;
    load(c);
    ACCESS(write_at, file, rank * share, DATA_IN);
    MPI_Barrier(WORLD);
    ACCESS(read_at, file, previous * share, DATA_OUT);
    end(c, file);
}

static void interleaved(Cell *c, const char *datarep) {
    MPI_File file = begin(c, previous);
    view_pieces(file, rank, datarep);
    load(c);
    ACCESS(write_all, file, DATA_IN);
    view_pieces(file, previous, datarep);
    ACCESS(read_all, file, DATA_OUT);
    end(c, file);
}

static void aggregated(Cell *c) { interleaved(c, "native"); }
static void external(Cell *c) { interleaved(c, "external32"); }

/* The write is aggregated, and the read is sieved. */
static void split(Cell *c) {
    MPI_File file = begin(c, rank);
    view_pieces(file, rank, "native");
    load(c);
    MPI_File_write_at_all_begin(file, 0, DATA_IN);
    MPI_File_write_at_all_end(file, c->in.base, MPI_STATUS_IGNORE);
    MPI_File_read(file, DATA_OUT, MPI_STATUS_IGNORE);
    end(c, file);
}

/* The ranks read at the shared pointer one by one, in the order in which they wrote. */
static void shared(Cell *c) {
    MPI_File file = begin(c, rank);
    load(c);
    MPI_File_write_ordered(file, DATA_IN, MPI_STATUS_IGNORE);
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    for (int turn = 0; turn < ranks; turn++) {
        if (turn == rank) ACCESS(read_shared, file, DATA_OUT);
        MPI_Barrier(WORLD);
    }
    end(c, file);
}

const Call FILE_CALLS[] = {
    {"File_write_at", at_offsets, 2, MOVES},
    {"File_write_all", aggregated, 2, MOVES},
    {"File_write_all in external32", external, 1, MOVES},
    {"File_write_at_all_begin", split, 1, MOVES},
    {"File_read_shared", shared, 2, MOVES},
    {0},
};
