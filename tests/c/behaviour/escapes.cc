// `escapes throw|longjmp`: error handlers that never return. No lock may stay held, and nothing may leak.
#include <csetjmp>
#include <functional>
#include <thread>
#include <vector>

extern "C" {
#include <mpi.h>

#include "../support/job.h"
#include "../support/usage.h"
}

static bool throws;
static thread_local std::jmp_buf landing;
static thread_local int raised;

template <class Handle>
static void escape(Handle *, int *code, ...) {
    raised = class_of(*code);
    if (throws) throw raised;
    std::longjmp(landing, 1);
}

static void expect(int error_class, const std::function<void()> &call) {
    try {
        if (!setjmp(landing)) call(), FAIL("a call returned that should have raised class %d", error_class);
    } catch (int) {
    }
    CHECK_EQ(raised, error_class);
}

static void mistakes(MPI_Comm comm, MPI_Win window, MPI_File file) {
    std::vector<char> out(1 << 16), in(out.size());
    MPI_Request request;
    MPI_Status status;
    MPI_Datatype type;
    expect(MPI_ERR_RANK, [&] { MPI_Send(out.data(), 1, MPI_BYTE, ranks, 0, comm); });
    expect(MPI_ERR_COUNT, [&] { MPI_Type_contiguous(-1, MPI_INT, &type); });
    expect(MPI_ERR_OP, [&] { MPI_Allreduce(out.data(), in.data(), 1, MPI_FLOAT, MPI_BXOR, comm); });
    expect(MPI_ERR_RMA_SYNC, [&] { MPI_Put(out.data(), 1, MPI_BYTE, 0, 0, 1, MPI_BYTE, window); });
    expect(MPI_ERR_ACCESS, [&] { MPI_File_read_at(file, 0, in.data(), 1, MPI_BYTE, &status); });
    for (int length : {2, int(out.size())}) {
        expect(MPI_ERR_TRUNCATE,
               [&] { MPI_Sendrecv(out.data(), length, MPI_BYTE, next, 0, in.data(), 1, MPI_BYTE, previous, 0, comm, &status); });
        MPI_Irecv(in.data(), 1, MPI_BYTE, previous, 0, comm, &request);
        MPI_Send(out.data(), length, MPI_BYTE, next, 0, comm);
        expect(MPI_ERR_IN_STATUS, [&] { MPI_Waitall(1, &request, &status); });
    }
}

int main(int argc, char **argv) {
    MPI_Errhandler handler;
    MPI_Comm comms[2];
    MPI_Win window;
    MPI_File file;
    char *base;
    throws = argc > 1 && !strcmp(argv[1], "throw");
    job_start(MPI_THREAD_MULTIPLE);
    MPI_Comm_create_errhandler(escape, &handler);
    for (MPI_Comm &comm : comms) MPI_Comm_dup(WORLD, &comm), MPI_Comm_set_errhandler(comm, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Win_allocate(1, 1, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_create_errhandler(escape, &handler), MPI_Win_set_errhandler(window, handler);
    MPI_File_open(WORLD, "escapes.data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_create_errhandler(escape, &handler), MPI_File_set_errhandler(file, handler);

    auto run = [&](int thread) {
        for (int i = 0; i < 250; i++) mistakes(comms[thread], window, file);
    };
    long heap = 0;
    // The first passes fill the table of recent errors.
    for (int pass = 0; pass < 4; pass++) {
        if (pass == 2) heap = heap_kib();
        std::thread other(run, 1);
        run(0), other.join();
    }
    printf("9,000 escapes took %ld KiB\n", heap_kib() - heap);
    CHECK(heap_kib() - heap < 64);
    pass_pattern_on(HOST, 1 << 20, 1);
    MPI_File_close(&file), MPI_Win_free(&window);
    return MPI_Finalize();
}
