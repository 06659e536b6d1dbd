/* The private calls of MPICH's Fortran and C++ libraries, made as those libraries make them. */
#include "../api/common.h"

enum { POINTER, ADDRESS_INTEGER, INTEGER = 3 };
int MPII_Comm_set_attr(MPI_Comm, int, void *, int);
int MPII_Comm_get_attr(MPI_Comm, int, void *, int *, int);
int MPII_Win_get_attr(MPI_Win, int, void *, int *, int);
void MPII_Keyval_set_proxy(int, void *, void *);
void MPII_Op_set_cxx(MPI_Op, void *);
void MPII_Errhandler_set_cxx(MPI_Errhandler, void *);
void MPII_Grequest_set_lang_f77(MPI_Request);
int MPIX_Threadcomm_start(MPI_Comm);

/* It stands for a function of another language, which only a proxy can call. */
static void *const FOREIGN = (void *)0x40;

static MPI_Aint fortran_attribute(MPI_Comm comm, int keyval) {
    MPI_Aint value;
    int found;
    MPII_Comm_get_attr(comm, keyval, &value, &found, ADDRESS_INTEGER);
    CHECK(found);
    return value;
}

static void *c_attribute(MPI_Comm comm, int keyval) {
    void *value;
    int found;
    MPI_Comm_get_attr(comm, keyval, &value, &found);
    CHECK(found);
    return value;
}

static void attributes_across_languages(void) {
    int keyval, found;
    MPI_Aint bytes;
    MPI_Comm first, second;
    MPI_Win window;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
    MPI_Comm_dup(WORLD, &first);
    MPI_Comm_set_attr(first, keyval, &found);
    CHECK_EQ(fortran_attribute(first, keyval), (MPI_Aint)&found);
    MPII_Comm_set_attr(first, keyval, (void *)-7, INTEGER);
    MPI_Comm_dup(first, &second);
    MPI_Comm_free(&first);
    CHECK(*(int *)c_attribute(second, keyval) == -7 && fortran_attribute(second, keyval) == -7);
    MPI_Comm_free(&second);

    /* Fortran's predefined keys are C's plus one. */
    CHECK_EQ(fortran_attribute(WORLD, MPI_TAG_UB + 1), *(int *)c_attribute(WORLD, MPI_TAG_UB));
    CHECK_EQ(fortran_attribute(WORLD, MPI_HOST + 1), MPI_PROC_NULL);
    MPI_Win_create(&keyval, sizeof keyval, 1, MPI_INFO_NULL, WORLD, &window);
    MPII_Win_get_attr(window, MPI_WIN_SIZE + 1, &bytes, &found, ADDRESS_INTEGER);
    CHECK_EQ(bytes, sizeof keyval);
    MPI_Win_free(&window);
}

static int copy_proxy(void *function, MPI_Comm comm, int keyval, MPI_Aint *state, int language, MPI_Aint value,
                      MPI_Aint *copy, int *flag) {
    CHECK(function == FOREIGN && language != POINTER && fortran_attribute(comm, keyval) == value && !*state);
    *copy = value + 1;
    *flag = 1;
    return MPI_SUCCESS;
}

static int delete_proxy(void *function, MPI_Comm comm, int keyval, int language, MPI_Aint value, MPI_Aint *sum) {
    CHECK(function == FOREIGN && language != POINTER && fortran_attribute(comm, keyval) == value);
    *sum += value;
    return MPI_SUCCESS;
}

static void keyval_proxies(void) {
    int keyval;
    MPI_Aint deleted = 0;
    MPI_Comm copy;
    MPI_Comm_create_keyval(FOREIGN, FOREIGN, &keyval, &deleted);
    MPII_Keyval_set_proxy(keyval, copy_proxy, delete_proxy);
    MPII_Comm_set_attr(WORLD, keyval, (void *)10, ADDRESS_INTEGER);
    MPI_Comm_dup(WORLD, &copy);
    CHECK_EQ(*(MPI_Aint *)c_attribute(copy, keyval), 11);
    MPI_Comm_free(&copy);
    MPI_Comm_delete_attr(WORLD, keyval);
    CHECK_EQ(deleted, 21);
}

static void op_proxy(int *in, int *inout, int count, MPI_Datatype type, void *function) {
    CHECK(count == 1 && type == MPI_INT && function == FOREIGN);
    *inout *= *in;
}

static int heard;

static void handler_proxy(int kind, MPI_Comm *comm, int *code, void *function) {
    CHECK(kind == 0 && *comm == MPI_COMM_SELF && function == FOREIGN);
    heard = class_of(*code);
}

static void cxx_proxies(void) {
    int product = 2;
    MPI_Op op;
    MPI_Errhandler handler;
    MPI_Op_create(FOREIGN, 1, &op);
    MPII_Op_set_cxx(op, op_proxy);
    MPI_Allreduce(MPI_IN_PLACE, &product, 1, MPI_INT, op, WORLD);
    CHECK_EQ(product, 1 << size);

    MPI_Comm_create_errhandler(FOREIGN, &handler);
    MPII_Errhandler_set_cxx(handler, handler_proxy);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPIX_Threadcomm_start(WORLD);
    CHECK_EQ(heard, MPI_ERR_UNSUPPORTED_OPERATION);

    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPIR_ERRORS_THROW_EXCEPTIONS);
    CHECK_EQ(class_of(MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_SELF)), MPI_ERR_RANK);
    MPI_Comm_get_errhandler(MPI_COMM_SELF, &handler);
    CHECK(handler == MPIR_ERRORS_THROW_EXCEPTIONS);
}

static void query(int *calls, MPI_Fint *status, MPI_Fint *error) {
    status[MPI_F_TAG] = ++*calls;
    *error = MPI_SUCCESS;
}

static void release(int *calls, MPI_Fint *error) {
    *calls += 10;
    *error = MPI_SUCCESS;
}

static void cancel(int *calls, MPI_Fint *complete, MPI_Fint *error) {
    *calls += *complete ? 1000 : 100;
    *error = MPI_ERR_IO;
}

static void fortran_request(void) {
    int calls = 0;
    MPI_Request request;
    MPI_Status status;
    MPI_Grequest_start((void *)query, (void *)release, (void *)cancel, &calls, &request);
    MPII_Grequest_set_lang_f77(request);
    CHECK_EQ(MPI_Cancel(&request), MPI_ERR_IO);
    MPI_Grequest_complete(request);
    CHECK_EQ(MPI_Wait(&request, &status), MPI_SUCCESS);
    CHECK(status.MPI_TAG == 101 && calls == 111);
}

MAIN(attributes_across_languages, keyval_proxies, cxx_proxies, fortran_request)
