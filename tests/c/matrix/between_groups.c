/* Collectives on an intercommunicator. One rank cannot make two groups, so there the cells are empty. */
#include "matrix.h"

/* The ranks below a cut are one group, and the rest the other. */
typedef struct {
    MPI_Comm comm;
    int rank, size;                 /* in the local group */
    int first, last, others;        /* the remote group, as ranks of the world */
    int root;                       /* as this rank gives it */
    bool is_root, is_opposite_root; /* the second: it is in the group that the root is not in */
} Groups;

static Groups groups_of(const Cell *c) {
    static MPI_Comm comms[MAX_RANKS];
    int cut = 1 + mix(c->seed, 77) % (ranks - 1), is_low = rank < cut;
    Groups g = {.rank = is_low ? rank : rank - cut, .size = is_low ? cut : ranks - cut};
    g.first = is_low ? cut : 0, g.others = ranks - g.size, g.last = g.first + g.others - 1;
    g.is_root = rank == c->root, g.is_opposite_root = g.first <= c->root && c->root <= g.last;
    g.root = g.is_root ? MPI_ROOT : g.is_opposite_root ? c->root - g.first : MPI_PROC_NULL;
    if (!comms[cut]) {
        MPI_Comm local;
        MPI_Comm_split(WORLD, is_low, 0, &local);
        MPI_Intercomm_create(local, 0, WORLD, g.first, 0, &comms[cut]);
        MPI_Comm_free(&local);
    }
    g.comm = comms[cut];
    return g;
}

/* A block for each remote rank. Placed ones lie in reverse order. */
typedef struct {
    int first[MAX_RANKS], counts[MAX_RANKS], displacements[MAX_RANKS], bytes[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS];
} Blocks;

static int first_unit(const Cell *c, bool placed, int index, int count) {
    return (placed ? count - 1 - index : index) * c->block;
}

static Blocks blocks_in(const Cell *c, const Buffer *buffer, Groups g, bool placed) {
    Blocks b;
    for (int i = 0; i < g.others; i++) {
        b.first[i] = first_unit(c, placed, i, g.others);
        b.counts[i] = c->block * buffer->unit.count;
        b.displacements[i] = b.first[i] * buffer->unit.count;
        b.bytes[i] = b.first[i] * buffer->unit.extent;
        b.types[i] = buffer->unit.type;
    }
    return b;
}

#define ONE(buffer) UNITS(buffer, 0, c->block)
#define PLACED(buffer, b) buffer.base, b.counts, b.displacements, buffer.unit.type

/* The calls that differ only in their arguments share a cell, which picks one by its seed. */
static int pick(const Cell *c, int choices) { return mix(c->seed, 78) % choices; }

static void broadcast(Cell *c, Groups g) {
    if (g.is_root) c->out_recipe = c->in_recipe;
    open_buffers(c, 0, c->block);
    if (g.is_root) preload(c, 0, c->block, 0);
    if (g.is_opposite_root) expect(c, 0, c->block, c->root, 0);
    COLLECTIVE(c, Bcast, Ibcast, ONE(c->out), g.root, g.comm);
}

static void gather(Cell *c, Groups g) {
    bool placed = pick(c, 2), all = pick(c, 4) / 2;
    open_buffers(c, c->block, all || g.is_root ? g.others * c->block : 0);
    Blocks b = blocks_in(c, &c->out, g, placed);
    for (int i = 0; (all || g.is_root) && i < g.others; i++) expect(c, b.first[i], c->block, g.first + i, 0);
    if (all && placed) COLLECTIVE(c, Allgatherv, Iallgatherv, ONE(c->in), PLACED(c->out, b), g.comm);
    else if (all) COLLECTIVE(c, Allgather, Iallgather, ONE(c->in), ONE(c->out), g.comm);
    else if (placed) COLLECTIVE(c, Gatherv, Igatherv, ONE(c->in), PLACED(c->out, b), g.root, g.comm);
    else COLLECTIVE(c, Gather, Igather, ONE(c->in), ONE(c->out), g.root, g.comm);
}

static void scatter(Cell *c, Groups g) {
    bool placed = pick(c, 2);
    open_buffers(c, g.is_root ? g.others * c->block : 0, c->block);
    Blocks b = blocks_in(c, &c->in, g, placed);
    if (g.is_opposite_root) expect(c, 0, c->block, c->root, first_unit(c, placed, g.rank, g.size));
    if (placed) COLLECTIVE(c, Scatterv, Iscatterv, PLACED(c->in, b), ONE(c->out), g.root, g.comm);
    else COLLECTIVE(c, Scatter, Iscatter, ONE(c->in), ONE(c->out), g.root, g.comm);
}

static void exchange(Cell *c, Groups g) {
    bool placed = pick(c, 3) > 0, typed = pick(c, 3) > 1;
    open_buffers(c, g.others * c->block, g.others * c->block);
    Blocks s = blocks_in(c, &c->in, g, placed), r = blocks_in(c, &c->out, g, placed);
    for (int i = 0; i < g.others; i++)
        expect(c, r.first[i], c->block, g.first + i, first_unit(c, placed, g.rank, g.size));
    if (typed)
        COLLECTIVE(c, Alltoallw, Ialltoallw, c->in.base, s.counts, s.bytes, s.types, c->out.base, r.counts,
                   r.bytes, r.types, g.comm);
    else if (placed) COLLECTIVE(c, Alltoallv, Ialltoallv, PLACED(c->in, s), PLACED(c->out, r), g.comm);
    else COLLECTIVE(c, Alltoall, Ialltoall, ONE(c->in), ONE(c->out), g.comm);
}

static void reduce(Cell *c, Groups g) {
    bool all = pick(c, 2);
    MPI_Op op = open_operands(c, c->block, c->block, false);
    if (all || g.is_root) expect_fold(c, 0, c->block, g.first, g.last, 0);
    if (all) COLLECTIVE(c, Allreduce, Iallreduce, c->in.base, ONE(c->out), op, g.comm);
    else COLLECTIVE(c, Reduce, Ireduce, c->in.base, ONE(c->out), op, g.root, g.comm);
}

/* The two groups' vectors are equally long, so each share goes with the size of the other group. */
static void reduce_and_scatter(Cell *c, Groups g) {
    int share = g.others * c->block, counts[MAX_RANKS];
    MPI_Op op = open_operands(c, g.size * share, share, false);
    for (int i = 0; i < g.size; i++) counts[i] = share * c->out.unit.count;
    expect_fold(c, 0, share, g.first, g.last, g.rank * share);
    if (pick(c, 2))
        COLLECTIVE(c, Reduce_scatter_block, Ireduce_scatter_block, c->in.base, UNITS(c->out, 0, share), op,
                   g.comm);
    else
        COLLECTIVE(c, Reduce_scatter, Ireduce_scatter, c->in.base, c->out.base, counts, c->out.unit.type, op,
                   g.comm);
}

#define BETWEEN(name)                         \
    static void name##_between(Cell *c) {     \
        if (ranks > 1) name(c, groups_of(c)); \
    }
BETWEEN(broadcast)
BETWEEN(gather)
BETWEEN(scatter)
BETWEEN(exchange)
BETWEEN(reduce)
BETWEEN(reduce_and_scatter)

const Call INTERCOMM_CALLS[] = {
    {"Bcast between groups", broadcast_between, 3, MOVES},
    {"Gather[v] or Allgather[v] between groups", gather_between, 3, MOVES},
    {"Scatter[v] between groups", scatter_between, 3, MOVES},
    {"Alltoall[vw] between groups", exchange_between, 3, MOVES},
    {"Reduce or Allreduce between groups", reduce_between, 3, REDUCES},
    {"Reduce_scatter[_block] between groups", reduce_and_scatter_between, 3, REDUCES},
    {0},
};
