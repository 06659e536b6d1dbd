/* Calls that combine data: MPI_SUM on plain integers, or a user's operation on any datatype. */
#include "matrix.h"

static const Unit *folded_unit;
static MPI_Op user_op = MPI_OP_NULL;

/* Touches its operands with the CPU, as every user's operation does. */
static void fold_items(void *left, void *right, int *count, MPI_Datatype *type) {
    const Unit *unit = folded_unit;
    CHECK(*type == unit->type);
    /* A unit of many items is one run for each, or one run for all. */
    Run item = {0, 0, unit->size / unit->count};
    const Run *runs = unit->count > 1 ? &item : unit->runs;
    size_t run_count = unit->count > 1 ? 1 : unit->run_count, extent = unit->extent / unit->count;
    for (int i = 0; i < *count; i++) {
        unsigned char *l = (unsigned char *)left + i * extent, *r = (unsigned char *)right + i * extent;
        for (const Run *run = runs; run < runs + run_count; run++)
            for (int at = run->offset; at < run->offset + run->length; at++) r[at] = user_fold(l[at], r[at]);
    }
}

MPI_Op open_operands(Cell *c, int in_units, int out_units, bool in_place) {
    open_buffers(c, in_place ? 0 : in_units, in_place ? in_units : out_units);
    if (in_place) preload(c, 0, in_units, 0);
    if (user_op == MPI_OP_NULL) MPI_Op_create(fold_items, 0, &user_op);
    folded_unit = &c->out.unit;
    return c->user_op ? user_op : MPI_SUM;
}

#define INPUT(c, in_place) (in_place ? MPI_IN_PLACE : (void *)c->in.base)
#define OPERANDS(c, in_place) INPUT(c, in_place), UNITS(c->out, 0, c->block)

static void reduce(Cell *c) {
    bool in_place = c->in_place && rank == c->root;
    MPI_Op op = open_operands(c, c->block, c->block, in_place);
    if (rank == c->root) expect_fold(c, 0, c->block, 0, ranks - 1, 0);
    COLLECTIVE(c, Reduce, Ireduce, OPERANDS(c, in_place), op, c->root, WORLD);
}

static void allreduce(Cell *c) {
    MPI_Op op = open_operands(c, c->block, c->block, c->in_place);
    expect_fold(c, 0, c->block, 0, ranks - 1, 0);
    COLLECTIVE(c, Allreduce, Iallreduce, OPERANDS(c, c->in_place), op, WORLD);
}

static void scan(Cell *c) {
    MPI_Op op = open_operands(c, c->block, c->block, c->in_place);
    expect_fold(c, 0, c->block, 0, rank, 0);
    COLLECTIVE(c, Scan, Iscan, OPERANDS(c, c->in_place), op, WORLD);
}

static void exscan(Cell *c) {
    MPI_Op op = open_operands(c, c->block, c->block, c->in_place);
    if (rank) expect_fold(c, 0, c->block, 0, rank - 1, 0);
    else if (!c->in_place) c->undefined_count = c->block;
    COLLECTIVE(c, Exscan, Iexscan, OPERANDS(c, c->in_place), op, WORLD);
}

static void reduce_and_scatter(Cell *c, bool even) {
    int units[MAX_RANKS], counts[MAX_RANKS], total = 0, before = 0;
    for (int i = 0; i < ranks; i++) {
        units[i] = even || mix(c->seed, i) % 3 ? c->block : c->block / 2;
        if (i == rank) before = total;
        total += units[i];
    }
    MPI_Op op = open_operands(c, total, units[rank], c->in_place);
    for (int i = 0; i < ranks; i++) counts[i] = units[i] * c->out.unit.count;
    expect_fold(c, 0, units[rank], 0, ranks - 1, before);
    if (c->in_place) c->undefined_first = units[rank], c->undefined_count = total - units[rank];
    if (even) COLLECTIVE(c, Reduce_scatter_block, Ireduce_scatter_block, OPERANDS(c, c->in_place), op, WORLD);
    else
        COLLECTIVE(c, Reduce_scatter, Ireduce_scatter, INPUT(c, c->in_place), c->out.base, counts,
                   c->out.unit.type, op, WORLD);
}

static void reduce_scatter(Cell *c) { reduce_and_scatter(c, false); }
static void reduce_scatter_block(Cell *c) { reduce_and_scatter(c, true); }

/* The output starts with the data of an imaginary next rank. */
static void reduce_local(Cell *c) {
    MPI_Op op = open_operands(c, c->block, c->block, false);
    c->preloaded[c->preloads++] = (Claim){0, c->block, 0, rank + 1, rank + 1};
    expect_fold(c, 0, c->block, rank, rank + 1, 0);
    load(c);
    MPI_Reduce_local(OPERANDS(c, false), op);
    verify(c);
}

const Call REDUCTION_CALLS[] = {
    {"Reduce", reduce, 3, REDUCES},
    {"Allreduce", allreduce, 3, REDUCES},
    {"Scan", scan, 3, REDUCES},
    {"Exscan", exscan, 3, REDUCES},
    {"Reduce_scatter", reduce_scatter, 3, REDUCES},
    {"Reduce_scatter_block", reduce_scatter_block, 3, REDUCES},
    {"Reduce_local", reduce_local, 1, REDUCES},
    {0},
};
