/* Every rank accesses the next one's window. The kinds of window and of epoch change from cell to cell. */
#include "matrix.h"

typedef struct {
    MPI_Win win;
    Buffer *buffer;
    MPI_Aint place; /* of the next rank's first unit */
    enum { FENCE, POST, LOCK, LOCK_ALL, EPOCHS } epoch;
} Window;

#define TARGET(c, w) next, (w).place, (c)->block * (w).buffer->unit.count, (w).buffer->unit.type

/* A target's datatype is the origin's to give, so it cannot hold the target's addresses. */
static void without_addresses(Recipe *recipe) {
    if (recipe->shape == BOTTOM) recipe->shape = INDEXED;
}

static MPI_Group group_of(int member) {
    MPI_Group all, one;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &member, &one);
    MPI_Group_free(&all);
    return one;
}

static Window open_epoch(Cell *c, Buffer *buffer) {
    Memory memory = buffer->memory[0];
    Window w = {.buffer = buffer, .place = buffer->base - memory.at, .epoch = mix(c->seed, 77) % EPOCHS};
    if (c->form == NONBLOCKING) w.epoch = w.epoch % 2 ? LOCK : LOCK_ALL;
    if (c->in_place) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &w.win);
        MPI_Win_attach(w.win, memory.at, memory.size);
        MPI_Get_address(buffer->base, &w.place);
    } else {
        MPI_Win_create(memory.at, memory.size, 1, MPI_INFO_NULL, WORLD, &w.win);
    }
    MPI_Sendrecv_replace(&w.place, 1, MPI_AINT, previous, 0, next, 0, WORLD, MPI_STATUS_IGNORE);
    load(c);
    MPI_Group origin = group_of(previous), target = group_of(next);
    if (w.epoch >= LOCK) MPI_Barrier(WORLD);
    if (w.epoch == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, w.win);
    if (w.epoch == POST) MPI_Win_post(origin, 0, w.win), MPI_Win_start(target, 0, w.win);
    if (w.epoch == LOCK) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, w.win);
    if (w.epoch == LOCK_ALL) MPI_Win_lock_all(0, w.win);
    MPI_Group_free(&origin), MPI_Group_free(&target);
    return w;
}

static void close_epoch(Cell *c, Window w) {
    MPI_Wait(c->requests, MPI_STATUS_IGNORE);
    if (w.epoch == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, w.win);
    if (w.epoch == POST) MPI_Win_complete(w.win), MPI_Win_wait(w.win);
    if (w.epoch == LOCK) MPI_Win_unlock(next, w.win);
    if (w.epoch == LOCK_ALL) MPI_Win_unlock_all(w.win);
    if (w.epoch >= LOCK) MPI_Barrier(WORLD);
    verify(c);
    MPI_Win_free(&w.win);
}

#define ACCESS(c, w, Name, WithRequest, ...)                     \
    do {                                                         \
        if (c->form == BLOCKING) MPI_##Name(__VA_ARGS__, w.win); \
        else MPI_##WithRequest(__VA_ARGS__, w.win, c->requests); \
        close_epoch(c, w);                                       \
    } while (0)

static void put(Cell *c) {
    without_addresses(&c->out_recipe);
    open_buffers(c, c->block, c->block + 1);
    expect(c, 0, c->block, previous, 0);
    Window w = open_epoch(c, &c->out);
    ACCESS(c, w, Put, Rput, UNITS(c->in, 0, c->block), TARGET(c, w));
}

static void get(Cell *c) {
    without_addresses(&c->in_recipe);
    open_buffers(c, c->block, c->block + 1);
    expect(c, 0, c->block, next, 0);
    Window w = open_epoch(c, &c->in);
    ACCESS(c, w, Get, Rget, UNITS(c->out, 0, c->block), TARGET(c, w));
}

/* The window starts with the data of an imaginary rank after its origin. */
static MPI_Op open_accumulation(Cell *c, int out_units) {
    bool adds = mix(c->seed, 78) % 4;
    without_addresses(&c->out_recipe);
    open_buffers(c, c->block, out_units);
    c->preloaded[c->preloads++] = (Claim){0, c->block, 0, previous + 1, previous + 1};
    expect_fold(c, 0, c->block, previous, previous + adds, 0);
    return adds ? MPI_SUM : MPI_REPLACE;
}

static void accumulate(Cell *c) {
    MPI_Op op = open_accumulation(c, c->block + 1);
    Window w = open_epoch(c, &c->out);
    ACCESS(c, w, Accumulate, Raccumulate, UNITS(c->in, 0, c->block), TARGET(c, w), op);
}

static void get_accumulate(Cell *c) {
    MPI_Op op = open_accumulation(c, 2 * c->block);
    expect(c, c->block, c->block, rank + 1, 0);
    Window w = open_epoch(c, &c->out);
    ACCESS(c, w, Get_accumulate, Rget_accumulate, UNITS(c->in, 0, c->block), UNITS(c->out, c->block, c->block),
           TARGET(c, w), op);
}

const Call WINDOW_CALLS[] = {
    {"Put", put, 2, MOVES},
    {"Get", get, 2, MOVES},
    {"Accumulate", accumulate, 2, MOVES},
    {"Get_accumulate", get_accumulate, 2, MOVES},
    {0},
};
