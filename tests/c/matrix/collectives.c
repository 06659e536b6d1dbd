/* Collectives that move data without combining it. */
#include "matrix.h"

typedef enum { EVEN, VARYING, TYPED } Variant; /* the plain, v and w calls */

/* Where the blocks for each peer lie in a buffer: in units, and as MPI's argument arrays. */
typedef struct {
    int first[MAX_RANKS], units[MAX_RANKS], total;
    int counts[MAX_RANKS], displacements[MAX_RANKS], bytes[MAX_RANKS];
    MPI_Aint wide_bytes[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS];
} Blocks;

/* Units between two ranks: the same both ways, as an all-to-all in place needs. Some are none. */
static int units_between(const Cell *c, Variant variant, int a, int b) {
    if (variant == EVEN || !c->block) return c->block;
    int choice = mix(c->seed, (a + b) * MAX_RANKS + abs(a - b)) % 6;
    return choice == 0 ? 0 : choice == 1 ? (c->block + 1) / 2 : c->block;
}

/* Varying blocks lie in reverse order, and small ones a unit apart. */
static int first_unit(const Cell *c, Variant variant, int index, int count) {
    return variant == EVEN ? index * c->block
                           : (count - 1 - index) * (c->block + (c->in_recipe.elements < 9999));
}

/* `peers` is null for all ranks in order. */
static Blocks lay_out(const Cell *c, Variant variant, int partner, const int *peers, int count) {
    Blocks blocks = {.total = count * (c->block + (variant != EVEN && c->in_recipe.elements < 9999))};
    for (int i = 0; i < count; i++) {
        blocks.first[i] = first_unit(c, variant, i, count);
        blocks.units[i] = units_between(c, variant, partner, peers ? peers[i] : i);
    }
    return blocks;
}

static void describe(Blocks *blocks, const Buffer *buffer) {
    for (int i = 0; i < MAX_RANKS; i++) {
        blocks->counts[i] = blocks->units[i] * buffer->unit.count;
        blocks->displacements[i] = blocks->first[i] * buffer->unit.count;
        blocks->wide_bytes[i] = blocks->bytes[i] = blocks->first[i] * buffer->unit.extent;
        blocks->types[i] = buffer->unit.type;
    }
}

static void *base_of(const Buffer *buffer, bool in_place) { return in_place ? MPI_IN_PLACE : buffer->base; }

#define SOME(buffer, in_place, n) base_of(&buffer, in_place), (n) * buffer.unit.count, buffer.unit.type
#define VARIED(buffer, in_place, b) base_of(&buffer, in_place), b.counts, b.displacements, buffer.unit.type

static void broadcast(Cell *c) {
    if (rank == c->root) c->out_recipe = c->in_recipe;
    open_buffers(c, 0, c->block);
    if (rank == c->root) preload(c, 0, c->block, 0);
    expect(c, 0, c->block, c->root, 0);
    COLLECTIVE(c, Bcast, Ibcast, UNITS(c->out, 0, c->block), c->root, WORLD);
}

static void gather_to(Cell *c, Variant variant, bool all) {
    Blocks b = lay_out(c, variant, c->root, NULL, ranks);
    bool receives = all || rank == c->root, in_place = c->in_place && receives;
    open_buffers(c, b.units[rank], receives ? b.total : 0);
    describe(&b, &c->out);
    if (in_place) preload(c, b.first[rank], b.units[rank], 0);
    for (int i = 0; receives && i < ranks; i++) expect(c, b.first[i], b.units[i], i, 0);
#define MINE SOME(c->in, in_place, b.units[rank])
    if (all && variant == EVEN) COLLECTIVE(c, Allgather, Iallgather, MINE, UNITS(c->out, 0, c->block), WORLD);
    else if (all) COLLECTIVE(c, Allgatherv, Iallgatherv, MINE, VARIED(c->out, false, b), WORLD);
    else if (variant == EVEN)
        COLLECTIVE(c, Gather, Igather, MINE, UNITS(c->out, 0, c->block), c->root, WORLD);
    else COLLECTIVE(c, Gatherv, Igatherv, MINE, VARIED(c->out, false, b), c->root, WORLD);
}

static void scatter_from(Cell *c, Variant variant) {
    Blocks b = lay_out(c, variant, c->root, NULL, ranks);
    bool in_place = c->in_place && rank == c->root;
    open_buffers(c, rank == c->root ? b.total : 0, b.units[rank]);
    describe(&b, &c->in);
    if (!in_place) expect(c, 0, b.units[rank], c->root, b.first[rank]);
#define SHARE SOME(c->out, in_place, b.units[rank])
    if (variant == EVEN) COLLECTIVE(c, Scatter, Iscatter, UNITS(c->in, 0, c->block), SHARE, c->root, WORLD);
    else COLLECTIVE(c, Scatterv, Iscatterv, VARIED(c->in, false, b), SHARE, c->root, WORLD);
}

static void exchange(Cell *c, Variant variant) {
    Blocks s = lay_out(c, variant, rank, NULL, ranks), r = s;
    open_buffers(c, c->in_place ? 0 : s.total, r.total);
    describe(&s, &c->in);
    describe(&r, &c->out);
    for (int i = 0; i < ranks; i++) {
        if (c->in_place) preload(c, r.first[i], r.units[i], r.first[i]);
        expect(c, r.first[i], r.units[i], i, s.first[rank]);
    }
    if (variant == EVEN)
        COLLECTIVE(c, Alltoall, Ialltoall, SOME(c->in, c->in_place, c->block), UNITS(c->out, 0, c->block),
                   WORLD);
    else if (variant == VARYING)
        COLLECTIVE(c, Alltoallv, Ialltoallv, VARIED(c->in, c->in_place, s), VARIED(c->out, false, r), WORLD);
    else
        COLLECTIVE(c, Alltoallw, Ialltoallw, base_of(&c->in, c->in_place), s.counts, s.bytes, s.types,
                   c->out.base, r.counts, r.bytes, r.types, WORLD);
}

/* Each rank sends one and two places round the ring. With two ranks the second neighbour is itself. */
static MPI_Comm two_ahead(int *sources, int *targets) {
    MPI_Comm graph;
    for (int i = 0; i < 2; i++) {
        sources[i] = (rank + 2 * ranks - 1 - i) % ranks;
        targets[i] = (rank + 1 + i) % ranks;
    }
    int weights[] = {1, 1};
    MPI_Dist_graph_create_adjacent(WORLD, 2, sources, weights, 2, targets, weights, MPI_INFO_NULL, 0, &graph);
    return graph;
}

static void gather_neighbours(Cell *c, Variant variant) {
    int sources[2], targets[2], mine = units_between(c, variant, c->root, rank);
    MPI_Comm graph = two_ahead(sources, targets);
    Blocks r = lay_out(c, variant, c->root, sources, 2);
    open_buffers(c, mine, r.total);
    describe(&r, &c->out);
    for (int i = 0; i < 2; i++) expect(c, r.first[i], r.units[i], sources[i], 0);
    if (variant == EVEN)
        COLLECTIVE(c, Neighbor_allgather, Ineighbor_allgather, UNITS(c->in, 0, mine), UNITS(c->out, 0, mine),
                   graph);
    else
        COLLECTIVE(c, Neighbor_allgatherv, Ineighbor_allgatherv, UNITS(c->in, 0, mine),
                   VARIED(c->out, false, r), graph);
    MPI_Comm_free(&graph);
}

static void exchange_neighbours(Cell *c, Variant variant) {
    int sources[2], targets[2];
    MPI_Comm graph = two_ahead(sources, targets);
    Blocks s = lay_out(c, variant, rank, targets, 2), r = lay_out(c, variant, rank, sources, 2);
    open_buffers(c, s.total, r.total);
    describe(&s, &c->in);
    describe(&r, &c->out);
    for (int i = 0; i < 2; i++) expect(c, r.first[i], r.units[i], sources[i], s.first[i]);
    if (variant == EVEN)
        COLLECTIVE(c, Neighbor_alltoall, Ineighbor_alltoall, UNITS(c->in, 0, c->block),
                   UNITS(c->out, 0, c->block), graph);
    else if (variant == VARYING)
        COLLECTIVE(c, Neighbor_alltoallv, Ineighbor_alltoallv, VARIED(c->in, false, s),
                   VARIED(c->out, false, r), graph);
    else
        COLLECTIVE(c, Neighbor_alltoallw, Ineighbor_alltoallw, c->in.base, s.counts, s.wide_bytes, s.types,
                   c->out.base, r.counts, r.wide_bytes, r.types, graph);
    MPI_Comm_free(&graph);
}

static void gather(Cell *c) { gather_to(c, EVEN, false); }
static void gatherv(Cell *c) { gather_to(c, VARYING, false); }
static void allgather(Cell *c) { gather_to(c, EVEN, true); }
static void allgatherv(Cell *c) { gather_to(c, VARYING, true); }
static void scatter(Cell *c) { scatter_from(c, EVEN); }
static void scatterv(Cell *c) { scatter_from(c, VARYING); }
static void alltoall(Cell *c) { exchange(c, EVEN); }
static void alltoallv(Cell *c) { exchange(c, VARYING); }
static void alltoallw(Cell *c) { exchange(c, TYPED); }
static void neighbor_allgather(Cell *c) { gather_neighbours(c, EVEN); }
static void neighbor_allgatherv(Cell *c) { gather_neighbours(c, VARYING); }
static void neighbor_alltoall(Cell *c) { exchange_neighbours(c, EVEN); }
static void neighbor_alltoallv(Cell *c) { exchange_neighbours(c, VARYING); }
static void neighbor_alltoallw(Cell *c) { exchange_neighbours(c, TYPED); }

const Call COLLECTIVE_CALLS[] = {
    {"Bcast", broadcast, 3, MOVES},
    {"Gather", gather, 3, MOVES},
    {"Gatherv", gatherv, 3, MOVES},
    {"Allgather", allgather, 3, MOVES},
    {"Allgatherv", allgatherv, 3, MOVES},
    {"Scatter", scatter, 3, MOVES},
    {"Scatterv", scatterv, 3, MOVES},
    {"Alltoall", alltoall, 3, MOVES},
    {"Alltoallv", alltoallv, 3, MOVES},
    {"Alltoallw", alltoallw, 3, MOVES},
    {"Neighbor_allgather", neighbor_allgather, 3, MOVES},
    {"Neighbor_allgatherv", neighbor_allgatherv, 3, MOVES},
    {"Neighbor_alltoall", neighbor_alltoall, 3, MOVES},
    {"Neighbor_alltoallv", neighbor_alltoallv, 3, MOVES},
    {"Neighbor_alltoallw", neighbor_alltoallw, 3, MOVES},
    {0},
};
