// ranks: 1 3
/* What the library says of its ABI, and the callbacks that have a state of their own. */
#include <stdint.h>

#include "common.h"

static int says(MPI_Info info, const char *key, const char *expected) {
    char value[16];
    int len = sizeof value, found;
    MPI_Info_get_string(info, key, &len, value, &found);
    return found && !strcmp(value, expected);
}

static void versions(void) {
    char banner[MPI_MAX_LIBRARY_VERSION_STRING];
    int version[2], len;
    MPI_Info info;
    MPI_Abi_get_version(&version[0], &version[1]);
    MPI_Get_library_version(banner, &len);
#ifdef MPI_ABI_VERSION
    CHECK_INTS(version, 1, 0);
    CHECK(!strncmp(banner, "Weft", 4));
#else
    CHECK_INTS(version, -1, -1);
    CHECK(!strncmp(banner, "MPICH Version: ", 15));
#endif
    MPI_Abi_get_info(&info);
    CHECK(says(info, "mpi_aint_size", "8") && says(info, "mpi_count_size", "8"));
    MPI_Info_free(&info);
}

static void settings_come_too_late(void) {
    int provided, scope;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_cvar_get_info(0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &scope);
    CHECK_EQ(scope, MPI_T_SCOPE_READONLY);
    MPI_T_finalize();
}

static void handles_as_integers(void) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    int number = MPI_Comm_toint(comm);
    CHECK(MPI_Comm_fromint(number) == comm && (number < 0 || number >= 4096));
    CHECK(MPI_File_fromint(MPI_File_toint(MPI_FILE_NULL)) == MPI_FILE_NULL);
    MPI_Comm_free(&comm);
}

static void fortran_types(void) {
    int16_t values[] = {-1, -1, -1}, minus_one = -1;
    int is_set = 0;
    MPI_Info info;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Abi_get_fortran_info(&info);
#ifndef MPI_ABI_VERSION
    CHECK(info == MPI_INFO_NULL);
    MPI_Info_create(&info);
#endif
    MPI_Info_set(info, "mpi_integer_size", "8");
    CHECK_EQ(class_of(MPI_Abi_set_fortran_info(info)), MPI_ERR_ABI);
    MPI_Info_set(info, "mpi_integer_size", "4");
    CHECK_EQ(MPI_Abi_set_fortran_info(info), MPI_SUCCESS);
    CHECK_EQ(class_of(MPI_Abi_set_fortran_info(info)), MPI_ERR_ABI);
    MPI_Info_free(&info);
    MPI_Abi_get_fortran_info(&info);
    CHECK(says(info, "mpi_double_precision_size", "8") && says(info, "mpi_real2_supported", "true"));
    MPI_Info_free(&info);

    MPI_Abi_get_fortran_booleans(2, &values[0], &values[1], &is_set);
    CHECK(is_set);
    CHECK_INTS(values, 1, 0, -1);
    CHECK_EQ(class_of(MPI_Abi_get_fortran_booleans(3, &values[0], &values[1], &is_set)), MPI_ERR_ARG);
    CHECK_EQ(class_of(MPI_Abi_set_fortran_booleans(2, &minus_one, &values[1])), MPI_ERR_ABI);
    CHECK_EQ(MPI_Abi_set_fortran_booleans(2, &values[0], &values[1]), MPI_SUCCESS);
    CHECK_EQ(class_of(MPI_Abi_set_fortran_booleans(2, &values[0], &values[1])), MPI_ERR_ABI);
}

struct state {
    int number, destroyed;
};

static void destroy(void *state) { ((struct state *)state)->destroyed++; }

static void add_with_bonus(void *in, void *inout, MPI_Count count, MPI_Datatype type, void *pointer) {
    struct state *state = pointer;
    CHECK(type == MPI_INT && !state->destroyed);
    for (int i = 0; i < count; i++) ((int *)inout)[i] += ((int *)in)[i] + state->number;
}

static void op_with_state(void) {
    struct state state = {100, 0};
    int one = 1, sum;
    MPI_Op op, other;
    MPI_Request request;
    MPIX_Op_create_x(add_with_bonus, destroy, 1, &state, &op);
    MPI_Allreduce_init(&one, &sum, 1, MPI_INT, op, WORLD, MPI_INFO_NULL, &request);
    MPI_Op_free(&op);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(sum, size + 100 * (size - 1));
    MPI_Request_free(&request);
    MPIX_Op_create_x(add_with_bonus, destroy, 1, &state, &other);
    MPI_Op_free(&other);
    CHECK_EQ(state.destroyed, 2);
}

static void note_error(MPI_Comm comm, int code, void *state) {
    CHECK(comm == WORLD);
    ((struct state *)state)->number = class_of(code);
}

static void handler_with_state(void) {
    struct state state = {0, 0};
    MPI_Errhandler handler;
    MPIX_Comm_create_errhandler_x(note_error, destroy, &state, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler);
    MPI_Send(NULL, 0, MPI_INT, size, 0, WORLD);
    CHECK(state.number == MPI_ERR_RANK && !state.destroyed);
    MPI_Comm_get_errhandler(WORLD, &handler);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    CHECK_EQ(state.destroyed, 1);
}

/* The standard ABI ends the job here. */
static void unset_handler(void) {
    MPI_Comm older;
    MPI_Comm_dup(WORLD, &older);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_EQ(class_of(MPI_Send(NULL, 0, MPI_INT, size, 0, older)), MPI_ERR_RANK);
}

int main(int argc, char **argv) {
    void (*const parts[])(void) = {versions,      settings_come_too_late, handles_as_integers,
                                   fortran_types, op_with_state,          handler_with_state};
    start();
    if (argc == 1) return run_parts(parts, LENGTH(parts));
    CHECK(!strcmp(argv[1], "unset-handler"));
    unset_handler();
    return MPI_Finalize();
}
