// ranks: 1 2 4
#include <time.h>

#include "common.h"

static void put_and_get(void) {
    int memory[6] = {-1, 100 + rank, -1, -1, -1, 200 + rank}, out[3] = {rank, 1, 2}, in[2], found;
    MPI_Aint *bytes;
    MPI_Datatype every_second;
    MPI_Win window;
    MPI_Type_vector(3, 1, 2, MPI_INT, &every_second);
    MPI_Type_commit(&every_second);
    MPI_Win_create(memory, sizeof memory, sizeof(int), MPI_INFO_NULL, WORLD, &window);
    MPI_Win_get_attr(window, MPI_WIN_SIZE, &bytes, &found);
    CHECK(found && *bytes == sizeof memory);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Put(out, 3, MPI_INT, right, 0, 1, every_second, window);
    MPI_Type_free(&every_second);
    MPI_Get(&in[0], 1, MPI_INT, left, 5, 1, MPI_INT, window);
    MPI_Get(&in[1], 1, MPI_INT, right, 1, 1, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    CHECK_INTS(memory, left, 100 + rank, 1, -1, 2, 200 + rank);
    CHECK_INTS(in, 200 + left, 100 + right);
    MPI_Win_free(&window);
}

static void accumulations_are_atomic_and_ordered(void) {
    enum { COUNT = 50000 };
    static double ones[COUNT];
    double *memory, ten = 10, three = 3;
    MPI_Win window;
    MPI_Win_allocate((COUNT + 1) * sizeof(double), sizeof(double), MPI_INFO_NULL, WORLD, &memory, &window);
    for (int i = 0; i < COUNT; i++) memory[i] = i, ones[i] = 1;
    MPI_Win_fence(0, window);
    for (int i = 0; i < 2 * size; i++)
        MPI_Accumulate(ones, COUNT, MPI_DOUBLE, i % size, 0, COUNT, MPI_DOUBLE, MPI_SUM, window);
    MPI_Accumulate(&ten, 1, MPI_DOUBLE, right, COUNT, 1, MPI_DOUBLE, MPI_REPLACE, window);
    MPI_Accumulate(&three, 1, MPI_DOUBLE, right, COUNT, 1, MPI_DOUBLE, MPI_PROD, window);
    MPI_Win_fence(0, window);
    for (int i = 0; i < COUNT; i++) CHECK_EQ(memory[i], i + 2 * size);
    CHECK_EQ(memory[COUNT], 30);
    MPI_Win_free(&window);
}

typedef struct {
    MPI_Win win;
    long *memory;
    MPI_Aint place; /* of rank 0's memory */
} Window;

enum { LONGS = 3000 };

static Window zeroed_window(int flavor) {
    static long own[LONGS];
    Window w = {.memory = own};
    int *reported, found;
    if (flavor == MPI_WIN_FLAVOR_CREATE) MPI_Win_create(own, sizeof own, 1, MPI_INFO_NULL, WORLD, &w.win);
    if (flavor == MPI_WIN_FLAVOR_ALLOCATE) MPI_Win_allocate(sizeof own, 1, MPI_INFO_NULL, WORLD, &w.memory, &w.win);
    if (flavor == MPI_WIN_FLAVOR_SHARED)
        MPI_Win_allocate_shared(sizeof own, 1, MPI_INFO_NULL, WORLD, &w.memory, &w.win);
    if (flavor == MPI_WIN_FLAVOR_DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &w.win);
        MPI_Win_attach(w.win, own, sizeof own);
        MPI_Get_address(own, &w.place);
    }
    MPI_Win_get_attr(w.win, MPI_WIN_CREATE_FLAVOR, &reported, &found);
    CHECK(found && *reported == flavor);
    memset(w.memory, 0, sizeof own);
    MPI_Allreduce(rank ? &(MPI_Aint){0} : MPI_IN_PLACE, &w.place, 1, MPI_AINT, MPI_SUM, WORLD);
    return w;
}

static void in_every_flavor(void (*test)(Window)) {
    const int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED,
                           MPI_WIN_FLAVOR_DYNAMIC};
    for (int i = 0; i < LENGTH(flavors); i++) {
        if (flavors[i] == MPI_WIN_FLAVOR_SHARED && spans_nodes(WORLD)) continue;
        Window w = zeroed_window(flavors[i]);
        test(w);
        MPI_Win_free(&w.win);
    }
}

static void count_under_lock(Window w) {
    for (long i = 0, value; i < 200; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w.win);
        MPI_Get(&value, 1, MPI_LONG, 0, w.place, 1, MPI_LONG, w.win);
        MPI_Win_flush(0, w.win);
        value++;
        MPI_Put(&value, 1, MPI_LONG, 0, w.place, 1, MPI_LONG, w.win);
        MPI_Win_unlock(0, w.win);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) CHECK_EQ(w.memory[0], 200 * size);
}

static void exclusive_locks_exclude(void) { in_every_flavor(count_under_lock); }

/* Long and strided updates of a created window are done by its owner, and short ones by their origin. */
static void mix_updates(Window w) {
    enum { ROUNDS = 300 };
    static long ones[LONGS];
    long seen[ROUNDS], own = (1 + rank) * sizeof(long), mark;
    MPI_Datatype ends;
    MPI_Type_vector(2, 1, LONGS - 1, MPI_LONG, &ends);
    MPI_Type_commit(&ends);
    for (int i = 0; i < LONGS; i++) ones[i] = i == 0 || i > size;
    MPI_Win_lock_all(0, w.win);
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Accumulate(ones, LONGS, MPI_LONG, 0, w.place, LONGS, MPI_LONG, MPI_SUM, w.win);
        if (i % 2) MPI_Win_flush(0, w.win);
        MPI_Fetch_and_op(ones, &seen[i], MPI_LONG, 0, w.place, MPI_SUM, w.win);
        MPI_Accumulate(&ones[LONGS - 2], 2, MPI_LONG, 0, w.place, 1, ends, MPI_SUM, w.win);
    }
    MPI_Accumulate(&own, 1, MPI_LONG, 0, w.place + own, 1, MPI_LONG, MPI_REPLACE, w.win);
    MPI_Get_accumulate(NULL, 9, MPI_DATATYPE_NULL, &mark, 1, MPI_LONG, 0, w.place + own, 1, MPI_LONG, MPI_NO_OP, w.win);
    MPI_Win_unlock_all(w.win);
    CHECK_EQ(mark, own);
    for (int i = 0; i < ROUNDS; i++) CHECK(seen[i] >= (i ? seen[i - 1] + 3 : 1));
    MPI_Barrier(WORLD);
    if (rank == 0) CHECK(w.memory[0] == 3 * ROUNDS * size && w.memory[LONGS - 1] == 2 * ROUNDS * size);
    MPI_Type_free(&ends);
}

static void updates_of_all_sorts_mix(void) { in_every_flavor(mix_updates); }

static void gather_after_post(Window w) {
    MPI_Group all, first;
    long value = 10 + rank;
    int done = 0;
    MPI_Win_get_group(w.win, &all);
    MPI_Group_incl(all, 1, (int[]){0}, &first);
    if (rank == 0) {
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
        for (int i = 0; i < size; i++) CHECK_EQ(w.memory[i], 0);
        MPI_Win_post(all, 0, w.win);
        MPI_Win_test(w.win, &done);
        CHECK(!done);
    }
    MPI_Win_start(first, 0, w.win);
    MPI_Put(&value, 1, MPI_LONG, 0, w.place + rank * sizeof value, 1, MPI_LONG, w.win);
    MPI_Win_complete(w.win);
    while (rank == 0 && !done) MPI_Win_test(w.win, &done);
    for (int i = 0; rank == 0 && i < size; i++) CHECK_EQ(w.memory[i], 10 + i);
    MPI_Group_free(&all), MPI_Group_free(&first);
}

static void accesses_wait_for_the_post(void) { in_every_flavor(gather_after_post); }

static void shared_parts_touch_unless_told_not_to(void) {
    if (spans_nodes(WORLD)) {
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        int code = MPI_Win_allocate_shared(1, 1, MPI_INFO_NULL, WORLD, &(char *){0}, &(MPI_Win){0});
        CHECK_EQ(class_of(code), MPI_ERR_RMA_SHARED);
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
        return;
    }
    for (int apart = 0; apart < 2; apart++) {
        MPI_Info info;
        MPI_Win win;
        MPI_Aint bytes;
        char *own, *part, *end = NULL;
        int unit;
        MPI_Info_create(&info);
        MPI_Info_set(info, "alloc_shared_noncontig", apart ? "true" : "false");
        MPI_Info_set(info, "mpi_minimum_memory_alignment", "1048576");
        MPI_Win_allocate_shared(3 * rank, 1 + rank, info, WORLD, &own, &win);
        memset(own, rank, 3 * rank);
        MPI_Win_fence(0, win);
        for (int other = 0; other < size; other++, end = part + bytes) {
            MPI_Win_shared_query(win, other, &bytes, &unit, &part);
            CHECK(bytes == 3 * other && unit == 1 + other && (other == 0 || part[bytes - 1] == other));
            CHECK(apart || other == 0 ? (size_t)part % 1048576 == 0 : part == end);
        }
        MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &part);
        CHECK_EQ(bytes, size > 1 ? 3 : 0);
        MPI_Info_free(&info), MPI_Win_free(&win);
    }
}

#define FAILS(class, call) CHECK_EQ(class_of(call), MPI_ERR_##class)

static void misuse_is_refused_and_changes_nothing(void) {
    static long big[1 << 20], spare[2];
    Window w = zeroed_window(MPI_WIN_FLAVOR_DYNAMIC);
    long value = 5, old = 0;
    void *base;
    MPI_Win huge;
    MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
    FAILS(RMA_SYNC, MPI_Win_unlock(0, w.win));
    FAILS(RMA_SYNC, MPI_Win_flush(0, w.win));
    FAILS(RMA_SYNC, MPI_Win_complete(w.win));
    FAILS(RMA_SYNC, MPI_Win_wait(w.win));
    FAILS(LOCKTYPE, MPI_Win_lock(-7, 0, 0, w.win));
    FAILS(ASSERT, MPI_Win_lock_all(1 << 30, w.win));
    FAILS(RMA_ATTACH, MPI_Win_attach(w.win, w.memory + 1, 1));
    FAILS(BASE, MPI_Win_detach(w.win, spare));
    FAILS(RMA_FLAVOR, MPI_Win_shared_query(w.win, 0, &(MPI_Aint){0}, &(int){0}, &base));
    MPI_Win_fence(0, w.win);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w.win);
    FAILS(RMA_SYNC, MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w.win));
    FAILS(RMA_SYNC, MPI_Win_fence(0, w.win));
    FAILS(RMA_SYNC, MPI_Win_free(&w.win));
    FAILS(TYPE, MPI_Accumulate(&value, 2, MPI_INT, 0, w.place, 1, MPI_LONG, MPI_SUM, w.win));
    FAILS(TYPE, MPI_Compare_and_swap(&value, &value, &old, MPI_DOUBLE, 0, w.place, w.win));
    /* Only the target knows what is attached, so these fail at the flush. */
    MPI_Put(big, LENGTH(big), MPI_LONG, 0, w.place, LENGTH(big), MPI_LONG, w.win);
    FAILS(RMA_RANGE, MPI_Win_flush(0, w.win));
    MPI_Get_accumulate(big, LONGS + 1, MPI_LONG, big + LONGS + 1, LONGS + 1, MPI_LONG, 0, w.place, LONGS + 1,
                       MPI_LONG, MPI_SUM, w.win);
    FAILS(RMA_RANGE, MPI_Win_flush(0, w.win));
    MPI_Fetch_and_op(&value, &old, MPI_LONG, 0, w.place, MPI_SUM, w.win);
    CHECK_EQ(MPI_Win_unlock(0, w.win), MPI_SUCCESS);
    FAILS(RMA_SYNC, MPI_Put(&value, 1, MPI_LONG, 0, w.place, 1, MPI_LONG, w.win));
    CHECK_EQ(MPI_Win_free(&w.win), MPI_SUCCESS);
    if (rank == 0) CHECK_EQ(w.memory[0], 5 * size);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    FAILS(NO_MEM, MPI_Win_allocate(rank == size - 1 ? (MPI_Aint)1 << 50 : 0, 1, MPI_INFO_NULL, WORLD, &base, &huge));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static void a_refused_access_opens_no_epoch(void) {
    long own = 0, value = 1;
    MPI_Win win;
    MPI_Win_create(&own, sizeof own, sizeof own, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_fence(0, win);
    FAILS(RMA_RANGE, MPI_Put(&value, 1, MPI_LONG, right, 1, 1, MPI_LONG, win));
    CHECK_EQ(MPI_Win_free(&win), MPI_SUCCESS);
}

MAIN(put_and_get, accumulations_are_atomic_and_ordered, exclusive_locks_exclude, updates_of_all_sorts_mix,
     accesses_wait_for_the_post, shared_parts_touch_unless_told_not_to, misuse_is_refused_and_changes_nothing,
     a_refused_access_opens_no_epoch)
