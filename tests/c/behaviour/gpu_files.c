/* Files and GPU memory: what overlaps, and on which threads. */
#include <stdatomic.h>
#include <sys/syscall.h>

#include "../support/job.h"

enum { BYTES = (9 << 20) + 12, SEED = 7 };

static MPI_File file;
static MPI_Request request;
static Memory memory;
static atomic_bool watching;
static atomic_long longest_call, overlaps;

static void open_file(void) {
    char name[64];
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    snprintf(name, sizeof name, "gpu-files-%d", getpid());
    CHECK_EQ(MPI_File_open(MPI_COMM_SELF, name, mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
}

static bool has_arrived(size_t word) {
    uint32_t found;
    memory_read(memory, 4 * word, &found, 4);
    return found == pattern_word(word, SEED);
}

/* Stands in for the system call, and stays in it until the part before has reached the GPU. */
ssize_t pread64(int descriptor, void *into, size_t length, off_t offset) {
    if (watching && offset > 0) {
        double limit = seconds_on(CLOCK_MONOTONIC) + 20;
        while (!has_arrived(offset / 4 - 1)) {
            if (seconds_on(CLOCK_MONOTONIC) > limit) FAIL("the copy before byte %ld waits for this read", offset);
            usleep(500);
        }
        overlaps++;
    }
    if (watching && (long)length > longest_call) longest_call = length;
    return syscall(SYS_pread64, descriptor, into, length, offset);
}

static void refill(Kind kind, uint32_t seed) {
    memory = memory_new(kind, BYTES);
    pattern_write(memory, seed);
}

static void pipelined(void) {
    open_file();
    refill(DEVICE, SEED);
    MPI_File_write_at(file, 0, memory.at, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
    pattern_write(memory, 0);
    watching = true;
    MPI_File_read_at(file, 0, memory.at, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
    watching = false;
    CHECK(overlaps >= 2 && longest_call <= 2 << 20);
    CHECK_PATTERN(memory, SEED);
    MPI_File_close(&file);
}

static void start_write(void *unused) {
    (void)unused;
    MPI_File_iwrite_at(file, 0, memory.at, BYTES, MPI_BYTE, &request);
}

static void from_callback(void) {
    CUstream stream;
    open_file();
    refill(DEVICE, 0);
    CU(cuStreamCreate(&stream, 1));
    pattern_launch(memory, SEED, stream);
    CU(cuLaunchHostFunc(stream, start_write, NULL));
    CU(cuStreamSynchronize(stream));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    refill(HOST, 0);
    MPI_File_read_at(file, 0, memory.at, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
    CHECK_PATTERN(memory, SEED);
    MPI_File_close(&file);
}

static int four_bytes(MPI_Datatype type, MPI_Aint *extent, void *state) {
    (void)type, (void)state;
    *extent = 4;
    return MPI_SUCCESS;
}

static int invert(uint32_t *to, const uint32_t *from, int count) {
    for (int i = 0; i < count; i++) to[i] = ~from[i];
    return MPI_SUCCESS;
}

static int to_file(void *words, MPI_Datatype type, int count, void *bytes, MPI_Offset position, void *state) {
    CHECK(type == MPI_UINT32_T && !state);
    return invert(bytes, (uint32_t *)words + position, count);
}

static int from_file(void *words, MPI_Datatype type, int count, void *bytes, MPI_Offset position, void *state) {
    CHECK(type == MPI_UINT32_T && !state);
    return invert((uint32_t *)words + position, bytes, count);
}

/* The program's conversion functions run on the CPU, whatever memory the data is in. */
static void converted(void) {
    open_file();
    MPI_Register_datarep("inverted", from_file, to_file, four_bytes, NULL);
    for (Kind kind = 0; kind < KINDS; kind++) {
        uint32_t last;
        refill(kind, SEED + kind);
        MPI_File_set_view(file, 0, MPI_UINT32_T, MPI_UINT32_T, "inverted", MPI_INFO_NULL);
        MPI_File_write(file, memory.at, BYTES / 4, MPI_UINT32_T, MPI_STATUS_IGNORE);
        pattern_write(memory, 0);
        MPI_File_read_at(file, 0, memory.at, BYTES / 4, MPI_UINT32_T, MPI_STATUS_IGNORE);
        CHECK_PATTERN(memory, SEED + kind);
        MPI_File_set_view(file, BYTES - 4, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
        MPI_File_read(file, &last, 4, MPI_BYTE, MPI_STATUS_IGNORE);
        CHECK_EQ(last, ~pattern_word(BYTES / 4 - 1, SEED + kind));
        memory_free(memory);
    }
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {
        {"pipelined", pipelined}, {"from-callback", from_callback}, {"converted", converted}};
    (void)argc;
    return run_on_gpu(find_scenario(argv, scenarios, LENGTH(scenarios)));
}
