// The C++ bindings of MPI-2.
#include <mpi.h>

#include <cstdio>

static void check(bool holds, const char *what) {
    if (holds) return;
    std::fprintf(stderr, "failed: %s\n", what);
    MPI::COMM_WORLD.Abort(1);
}

static int next_element(const MPI::Comm &comm, int, void *, void *old, void *copy, bool &flag) {
    *static_cast<int **>(copy) = static_cast<int *>(old) + 1;
    flag = comm == MPI::COMM_WORLD;
    return MPI::SUCCESS;
}

static int sum_deleted(MPI::Comm &, int, void *value, void *sum) {
    *static_cast<int *>(sum) += *static_cast<int *>(value);
    return MPI::SUCCESS;
}

static void attributes() {
    int values[] = {1, 20}, deleted = 0, *seen = nullptr;
    int keyval = MPI::Comm::Create_keyval(next_element, sum_deleted, &deleted);
    MPI::COMM_WORLD.Set_attr(keyval, values);
    MPI::Intracomm copy = MPI::COMM_WORLD.Dup();
    check(copy.Get_attr(keyval, &seen) && seen == &values[1], "a copied attribute");
    copy.Free();
    MPI::COMM_WORLD.Delete_attr(keyval);
    check(deleted == 21, "deleted attributes");
    check(MPI::COMM_WORLD.Get_attr(MPI::TAG_UB, &seen) && *seen > 32766, "MPI::TAG_UB");
}

static void multiply(const void *in, void *inout, int count, const MPI::Datatype &type) {
    check(type == MPI::INT, "the datatype of an operation");
    for (int i = 0; i < count; i++) static_cast<int *>(inout)[i] *= static_cast<const int *>(in)[i];
}

static void operations() {
    int product = MPI::COMM_WORLD.Get_rank() + 2;
    MPI::Op op;
    op.Init(multiply, true);
    MPI::COMM_WORLD.Allreduce(MPI::IN_PLACE, &product, 1, MPI::INT, op);
    op.Free();
    check(product == 24, "an operation in place");
}

static int heard;

static void hear(MPI::Comm &comm, int *code, ...) {
    if (comm == MPI::COMM_WORLD) heard = MPI::Get_error_class(*code);
}

static void errors() {
    const int nobody = MPI::COMM_WORLD.Get_size();
    int caught = MPI::SUCCESS;
    MPI::COMM_WORLD.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    try {
        MPI::COMM_WORLD.Send(nullptr, 0, MPI::INT, nobody, 0);
    } catch (MPI::Exception &exception) {
        caught = exception.Get_error_class();
    }
    check(caught == MPI::ERR_RANK, "an exception");

    MPI::Errhandler handler = MPI::Comm::Create_errhandler(hear);
    MPI::COMM_WORLD.Set_errhandler(handler);
    handler.Free();
    MPI::COMM_WORLD.Send(nullptr, 0, MPI::INT, 0, -5);
    check(heard == MPI::ERR_TAG, "an error handler");
}

int main() {
    MPI::Init();
    attributes();
    operations();
    errors();
    MPI::Finalize();
}
