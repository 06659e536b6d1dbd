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

const Call LOCAL_CALLS[] = {
    {"Pack", pack, 1, MOVES},
    {"Unpack", unpack, 1, MOVES},
    {0},
};
