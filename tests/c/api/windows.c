// ranks: 1 2 4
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

MAIN(put_and_get, accumulations_are_atomic_and_ordered)
