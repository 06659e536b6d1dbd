// ranks: 1 2
#include <stdint.h>

#include "common.h"

static intptr_t deleted;

/* MPI still works in a callback that MPI_Finalize makes. */
static int record(MPI_Comm comm, int keyval, void *value, void *state) {
    (void)comm, (void)keyval, (void)state;
    deleted = 10 * deleted + (intptr_t)value;
    return MPI_Barrier(WORLD);
}

static void check_state(int started, int ended) {
    int state[2];
    MPI_Initialized(&state[0]);
    MPI_Finalized(&state[1]);
    CHECK_INTS(state, started, ended);
}

static void before_init(void) {
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int numbers[3], length;
    check_state(0, 0);
    MPI_Get_library_version(text, &length);
#ifndef MPI_ABI_VERSION
    CHECK_EQ(sscanf(text, "MPICH Version: %d.%d.%d\n", &numbers[0], &numbers[1], &numbers[2]), 3);
#endif
    CHECK(strstr(text, "Weft " WEFT_VERSION) && (size_t)length == strlen(text));
    MPI_Get_version(&numbers[0], &numbers[1]);
    CHECK_INTS(numbers, MPI_VERSION, MPI_SUBVERSION);
    MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &numbers[0]);
    MPIX_GPU_query_support(MPIX_GPU_SUPPORT_HIP, &numbers[1]);
    CHECK_INTS(numbers, MPIX_Query_cuda_support(), 0);
}

static void aligned_memory(void) {
    MPI_Info info;
    char *memory;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "8192");
    MPI_Alloc_mem(100, info, &memory);
    CHECK(memory && (uintptr_t)memory % 8192 == 0);
    memset(memory, 1, 100);
    MPI_Free_mem(memory);
    MPI_Info_free(&info);
}

int main(void) {
    before_init();
    double began = MPI_Wtime();
    start();
    check_state(1, 0);
    CHECK(MPI_Wtime() > began && MPI_Wtick() > 0);
    aligned_memory();
    for (intptr_t i = 1; i <= 3; i++) {
        int keyval;
        MPI_Comm_create_keyval(MPI_COMM_DUP_FN, record, &keyval, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, keyval, (void *)i);
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Finalize();
    check_state(1, 1);
    CHECK_EQ(deleted, 321);
    CHECK_EQ(class_of(MPI_Barrier(WORLD)), MPI_ERR_OTHER);
    return 0;
}
