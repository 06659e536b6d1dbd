// ranks: 1 3
/* MPI calls from inside each kind of user callback. */
#include <stdbool.h>

#include "common.h"

static int entries;

/* Takes the engine's lock and those of the handle tables, waits, and raises an error. */
static void use_mpi(void) {
    static __thread bool is_inside;
    static char out[1 << 16], in[1 << 16];
    MPI_Comm own;
    MPI_Datatype type;
    MPI_Info info;
    if (is_inside) return;
    is_inside = true;
    MPI_Comm_dup(MPI_COMM_SELF, &own);
    MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN);
    MPI_Type_contiguous(sizeof out, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    out[sizeof out - 1] = ++entries;
    MPI_Sendrecv(out, 1, type, 0, 0, in, 1, type, 0, 0, own, MPI_STATUS_IGNORE);
    CHECK_EQ(in[sizeof in - 1], (char)entries);
    CHECK_EQ(class_of(MPI_Send(out, 1, type, 1, 0, own)), MPI_ERR_RANK);
    MPI_Info_create(&info), MPI_Info_free(&info), MPI_Type_free(&type), MPI_Comm_free(&own);
    is_inside = false;
}

#define CHECK_ENTERS(call)       \
    do {                         \
        int before = entries;    \
        call;                    \
        CHECK(entries > before); \
    } while (0)

static void add(void *from, void *to, int *count, MPI_Datatype *type) {
    use_mpi();
    MPI_Reduce_local(from, to, *count, *type, MPI_SUM);
}

static void operations(void) {
    enum { MOST = 1 << 16 };
    static int ones[MOST], totals[MOST];
    MPI_Op op;
    MPI_Request request;
    MPI_Op_create(add, true, &op);
    for (int i = 0; i < MOST; i++) ones[i] = 1;
    for (int count = 1; count <= MOST; count *= 256) {
        MPI_Allreduce(ones, totals, count, MPI_INT, op, WORLD);
        CHECK_EQ(totals[count - 1], size);
        MPI_Iscan(ones, totals, count, MPI_INT, op, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQ(totals[count - 1], rank + 1);
    }
    CHECK_ENTERS(MPI_Reduce_local(ones, totals, 1, MPI_INT, op));
    MPI_Op_free(&op);
}

static int spare_key;

/* These also use the very object whose attributes are being copied or deleted. */
static int copy(MPI_Comm comm, int key, void *state, void *value, void *copied, int *flag) {
    (void)state;
    use_mpi();
    MPI_Comm_set_attr(comm, spare_key, value);
    MPI_Barrier(comm);
    return MPI_Comm_get_attr(comm, key, copied, flag);
}

static int delete(MPI_Comm comm, int key, void *value, void *state) {
    (void)key, (void)state;
    use_mpi();
    MPI_Comm_set_attr(comm, spare_key, value);
    MPI_Comm_delete_attr(comm, spare_key);
    return MPI_Barrier(comm);
}

static void attributes(void) {
    MPI_Comm first, second;
    int key, found;
    void *value;
    MPI_Comm_create_keyval(copy, delete, &key, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &spare_key, NULL);
    MPI_Comm_dup(WORLD, &first);
    MPI_Comm_set_attr(first, key, &key);
    CHECK_ENTERS(MPI_Comm_dup(first, &second));
    MPI_Comm_get_attr(second, key, &value, &found);
    CHECK(found && value == &key);
    CHECK_ENTERS(MPI_Comm_set_attr(first, key, NULL));
    CHECK_ENTERS(MPI_Comm_free(&first));
    CHECK_ENTERS(MPI_Comm_free(&second));
}

/* It takes itself off the communicator, and then meets another error there. */
static void handle(MPI_Comm *comm, int *code, ...) {
    use_mpi();
    CHECK_EQ(class_of(*code), MPI_ERR_TRUNCATE);
    MPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN);
    CHECK_EQ(class_of(MPI_Send(NULL, 0, MPI_INT, size, 0, *comm)), MPI_ERR_RANK);
    MPI_Barrier(*comm);
}

static void handlers(void) {
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(handle, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    CHECK_ENTERS(MPI_Sendrecv(&rank, 1, MPI_INT, right, 0, NULL, 0, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE));
    MPI_Comm_free(&comm);
}

static int query(void *state, MPI_Status *status) {
    (void)state;
    use_mpi();
    MPI_Status_set_cancelled(status, false);
    return MPI_Status_set_elements(status, MPI_INT, 5);
}

static int release(void *state) { return (void)state, use_mpi(), MPI_SUCCESS; }
static int cancel(void *request, int is_complete) {
    use_mpi();
    return is_complete ? MPI_SUCCESS : MPI_Grequest_complete(*(MPI_Request *)request);
}

static void generalised_requests(void) {
    MPI_Request request;
    MPI_Status status;
    MPI_Grequest_start(query, release, cancel, &request, &request);
    CHECK_ENTERS(MPI_Cancel(&request));
    CHECK_ENTERS(MPI_Waitall(1, &request, &status));
    CHECK_EQ(count_of(&status, MPI_INT), 5);
}

static int convert(int *memory, int *file, int count, bool writes) {
    use_mpi();
    for (int i = 0; i < count; i++) writes ? (file[i] = ~memory[i]) : (memory[i] = ~file[i]);
    return MPI_SUCCESS;
}

static int from_file(void *memory, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state) {
    return (void)type, (void)state, convert((int *)memory + position, file, count, false);
}

static int to_file(void *memory, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state) {
    return (void)type, (void)state, convert((int *)memory + position, file, count, true);
}

static int extent(MPI_Datatype type, MPI_Aint *bytes, void *state) {
    return (void)state, use_mpi(), MPI_Type_get_extent(type, &(MPI_Aint){0}, bytes);
}

static void conversions(void) {
    MPI_File file;
    int value = -1;
    MPI_Register_datarep("inverted", from_file, to_file, extent, NULL);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(WORLD, "reentry.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "inverted", MPI_INFO_NULL);
    CHECK_ENTERS(MPI_File_write_at_all(file, rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_ENTERS(MPI_File_read_at(file, rank, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_EQ(value, rank);
    MPI_File_close(&file);
}

MAIN(operations, attributes, handlers, generalised_requests, conversions)
