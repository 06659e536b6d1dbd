// ranks: 1 2
#include <setjmp.h>

#include "common.h"

/* Checks an error's class, and that its string begins with the call's name and mentions `word`. */
static void refused(int line, const char *call, int code, int class, const char *word) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, text, &length);
    size_t name = strcspn(call, "(");
    if (class_of(code) != class || strncmp(text, call, name) != 0 || !strstr(text + name, word))
        FAIL("line %d wanted class %d and \"%s\", got %d: %s", line, class, word, class_of(code), text);
}

#define REFUSED(class, word, call) refused(__LINE__, #call, call, MPI_ERR_##class, word)

static int value, other;
static MPI_Status status;
static MPI_Request request;

static void point_to_point(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    REFUSED(COMM, "MPI_COMM_NULL", MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_NULL));
    REFUSED(COMM, "comm", MPI_Send(&value, 1, MPI_INT, 0, 0, (MPI_Comm)MPI_INT));
    REFUSED(COUNT, "count is -1", MPI_Send(&value, -1, MPI_INT, 0, 0, WORLD));
    REFUSED(COUNT, "bytes", MPI_Send_c(&value, 1LL << 62, MPI_DOUBLE, 0, 0, WORLD));
    REFUSED(TYPE, "datatype", MPI_Send(&value, 1, (MPI_Datatype)12345, 0, 0, WORLD));
    REFUSED(RANK, "dest", MPI_Send(&value, 1, MPI_INT, size, 0, WORLD));
    REFUSED(RANK, "dest", MPI_Isend(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request));
    REFUSED(RANK, "source", MPI_Recv(&value, 1, MPI_INT, -7, 0, WORLD, &status));
    REFUSED(TAG, "tag", MPI_Send(&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD));
    REFUSED(TAG, "recvtag", MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, -5, WORLD, &status));
    REFUSED(BUFFER, "buf", MPI_Recv(NULL, 1, MPI_INT, 0, 0, WORLD, &status));
    REFUSED(BUFFER, "MPI_Buffer_attach", MPI_Bsend(&value, 1, MPI_INT, 0, 0, WORLD));
    REFUSED(ARG, "request", MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, NULL));
#ifndef MPI_ABI_VERSION /* There a null pointer is MPI_STATUS_IGNORE. */
    REFUSED(ARG, "status", MPI_Probe(0, 0, WORLD, NULL));
#endif
}

static void truncation(void) {
    int out[2] = {5, 6}, in[2] = {0, 0};
    MPI_Request requests[2];
    MPI_Status statuses[2];
    REFUSED(TRUNCATE, "8", MPI_Sendrecv(out, 2, MPI_INT, right, 0, in, 1, MPI_INT, left, 0, WORLD, &status));
    CHECK(in[1] == 0 && status.MPI_SOURCE == left);
    MPI_Isend(out, 2, MPI_INT, right, 0, WORLD, &requests[0]);
    MPI_Irecv(in, 1, MPI_INT, left, 0, WORLD, &requests[1]);
    CHECK_EQ(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && class_of(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE);
}

static void stale_handles(void) {
    MPI_Comm comm, freed;
    MPI_Comm_dup(WORLD, &comm);
    freed = comm;
    MPI_Comm_free(&comm);
    MPI_Comm_dup(WORLD, &comm);
    REFUSED(COMM, "freed", MPI_Barrier(freed));
    MPI_Comm_free(&comm);
    comm = WORLD;
    REFUSED(COMM, "cannot be freed", MPI_Comm_free(&comm));

    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    MPI_Request finished = request;
    REFUSED(REQUEST, "not persistent", MPI_Start(&request));
    MPI_Wait(&request, &status);
    MPI_Recv_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    REFUSED(REQUEST, "freed", MPI_Wait(&finished, &status));
    MPI_Start(&request);
    REFUSED(REQUEST, "active", MPI_Start(&request));
    MPI_Request_free(&request);
}

static void datatypes(void) {
    MPI_Datatype type, named = MPI_INT;
    const int two[] = {2};
    REFUSED(ARG, "blocklengths", MPI_Type_indexed(1, (int[]){-1}, two, MPI_INT, &type));
    REFUSED(ARG, "displacements", MPI_Type_indexed(1, two, NULL, MPI_INT, &type));
    REFUSED(ARG, "starts", MPI_Type_create_subarray(1, two, two, two, MPI_ORDER_C, MPI_INT, &type));
    REFUSED(ARG, "order", MPI_Type_create_subarray(1, two, two, (int[]){0}, 0, MPI_INT, &type));
    REFUSED(TYPE, "predefined", MPI_Type_free(&named));
    MPI_Type_contiguous(1, MPI_INT, &type);
    REFUSED(TYPE, "MPI_Type_commit", MPI_Send(&value, 1, type, 0, 0, WORLD));
    MPI_Type_free(&type);
    REFUSED(TRUNCATE, "position", MPI_Pack(&value, 1, MPI_INT, &other, 4, (int[]){1}, WORLD));
}

static void collectives_and_objects(void) {
    MPI_Comm comm = WORLD;
    MPI_Group group;
    MPI_Info info;
    REFUSED(ROOT, "root", MPI_Bcast(&value, 1, MPI_INT, size, WORLD));
    REFUSED(OP, "MPI_FLOAT", MPI_Allreduce(&value, &other, 1, MPI_FLOAT, MPI_BAND, WORLD));
    REFUSED(OP, "op", MPI_Allreduce(&value, &other, 1, MPI_INT, MPI_OP_NULL, WORLD));
    REFUSED(BUFFER, "MPI_IN_PLACE", MPI_Allreduce(&value, &value, 1, MPI_INT, MPI_SUM, WORLD));
    REFUSED(ARG, "recvcounts", MPI_Allgatherv(&value, 1, MPI_INT, &other, NULL, NULL, MPI_INT, WORLD));
    REFUSED(TOPOLOGY, "comm", MPI_Cartdim_get(WORLD, &value));
    REFUSED(DIMS, "dims", MPI_Dims_create(7, 2, (int[]){2, 0}));
    REFUSED(BUFFER, "sendbuf", MPI_Exscan(&value, &value, 1, MPI_INT, MPI_SUM, WORLD));
    REFUSED(ARG, "color", MPI_Comm_split(WORLD, -3, 0, &comm));
    CHECK(comm == MPI_COMM_NULL);
    REFUSED(KEYVAL, "keyval", MPI_Comm_set_attr(WORLD, MPI_TAG_UB, NULL));
    REFUSED(RANK, "rank", MPI_Group_incl(MPI_GROUP_EMPTY, 1, (int[]){0}, &group));
    REFUSED(BASE, "base", MPI_Free_mem(&value));
    REFUSED(OTHER, "once", MPI_Init(NULL, NULL));
    MPI_Info_create(&info);
    REFUSED(INFO_NOKEY, "absent", MPI_Info_delete(info, "absent"));
    MPI_Info_free(&info);
}

static void files_and_windows(void) {
    MPI_File file;
    MPI_Win window;
    REFUSED(AMODE, "amode", MPI_File_open(WORLD, "/dev/full", MPI_MODE_CREATE, MPI_INFO_NULL, &file));
    CHECK_EQ(MPI_File_open(WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file), MPI_SUCCESS);
    REFUSED(NO_SPACE, "/dev/full", MPI_File_write(file, &value, 1, MPI_INT, &status));
    REFUSED(ARG, "offset", MPI_File_write_at(file, -1, &value, 1, MPI_INT, &status));
    CHECK_EQ(MPI_File_close(&file), MPI_SUCCESS);
    REFUSED(FILE, "fh", MPI_File_sync(file));

    MPI_Win_create(&other, sizeof other, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    REFUSED(RMA_SYNC, "MPI_Win_fence", MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window));
    MPI_Win_fence(0, window);
    REFUSED(RMA_RANGE, "window", MPI_Put(&value, 1, MPI_INT, 0, 1, 1, MPI_INT, window));
    MPI_Win_free(&window);
}

static jmp_buf escape;
static MPI_Comm blamed;
static int raised;

static void leave(MPI_Comm *comm, int *code, ...) {
    blamed = *comm;
    raised = *code;
    longjmp(escape, 1);
}

static void handlers(void) {
    static MPI_Comm parent, comm;
    static int class, code;
    MPI_Errhandler made, found;
    MPI_Comm_create_errhandler(leave, &made);
    MPI_Comm_dup(MPI_COMM_SELF, &parent);
    MPI_Comm_set_errhandler(parent, made);
    MPI_Comm_dup(parent, &comm);
    MPI_Comm_get_errhandler(comm, &found);
    CHECK(found == made);
    MPI_Errhandler_free(&found);
    MPI_Errhandler_free(&made);

    /* A request's error goes to its communicator's handler, though MPI_Wait is given no communicator. */
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, comm, &request);
    MPI_Send(&value, 1, MPI_INT, 0, 0, comm);
    if (!setjmp(escape)) MPI_Wait(&request, &status);
    CHECK(blamed == comm && class_of(raised) == MPI_ERR_TRUNCATE);

    char text[MPI_MAX_ERROR_STRING];
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "out of cheese");
    if (!setjmp(escape)) MPI_Comm_call_errhandler(parent, code);
    MPI_Error_string(raised, text, &value);
    CHECK(blamed == parent && class_of(raised) == class && strcmp(text, "out of cheese") == 0);
    MPI_Comm_free(&comm);
    MPI_Comm_free(&parent);
}

MAIN(point_to_point, truncation, stale_handles, datatypes, collectives_and_objects, files_and_windows,
     handlers)
