/* Transfers beside the application's own GPU work. */
#include "../support/job.h"

static CUstream chosen_stream(void) {
    CUstream stream = NULL;
    if (has_word("own-stream")) CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static uint32_t *words_of(Memory memory) {
    uint32_t *words = malloc(memory.size);
    memory_read(memory, 0, words, memory.size);
    return words;
}

/* A message, a strided message and a reduction all finish while a kernel waits for them. */
static void resident_kernel(void) {
    CUstream stream = chosen_stream();
    Spin *spin = spin_new();
    Kind kind = kind_named(scenario_words[0]);
    if (has_word("warm")) pass_pattern_on(kind, 1 << 20, 0);
    for (size_t s = 0; s < LENGTH(MESSAGE_SIZES); s++) {
        size_t size = MESSAGE_SIZES[s];
        Memory out = memory_new(kind, size), in = memory_new(kind, size), rows = memory_new(kind, size),
               sums = memory_new(kind, size);
        MPI_Datatype halves;
        MPI_Type_vector(size / 256, 32, 64, MPI_UINT32_T, &halves);
        MPI_Type_commit(&halves);
        pattern_write(out, rank);
        pattern_write(rows, 99);
        CU(cuCtxSynchronize());
        MPI_Barrier(WORLD);
        /* Under MPS two kernels that each fill the GPU cannot both be resident. */
        bool spins = rank == 0 || !has_word("first-rank");
        if (spins) spin_launch(spin, has_word("full"), stream);
        pass_on(out, in);
        MPI_Sendrecv(out.at, 1, halves, next, 0, rows.at, 1, halves, previous, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(out.at, sums.at, size / 4, MPI_UINT32_T, MPI_SUM, WORLD);
        if (spins && !spin_release(spin, stream))
            FAIL("%zu bytes waited for the kernel that waited for them", size);
        CHECK_PATTERN(in, previous);
        uint32_t *strided = words_of(rows), *summed = words_of(sums);
        for (size_t i = 0; i < size / 4; i++) {
            CHECK_EQ(strided[i], pattern_word(i, i % 64 < 32 ? previous : 99));
            CHECK_EQ(summed[i], (uint32_t)(ranks * pattern_word(i, 0) + ranks * (ranks - 1) / 2));
        }
        free(strided), free(summed);
        MPI_Type_free(&halves);
    }
}

/* So do many messages at once, of lengths that the driver is given singly and in batches. */
static void resident_burst(void) {
    enum { BURST = 40 };
    static const size_t SIZES[] = {64 << 10, 12 << 10, 33 << 10, 8, (100 << 10) + 4, 64 << 10, 200 << 10};
    Kind kind = kind_named(scenario_words[0]);
    CUstream stream = chosen_stream();
    Spin *spin = spin_new();
    Memory out[BURST], in[BURST];
    MPI_Request requests[2 * BURST];
    for (int i = 0; i < BURST; i++)
        out[i] = memory_new(kind, SIZES[i % LENGTH(SIZES)]), in[i] = memory_new(kind, out[i].size);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < BURST; i++) pattern_write(out[i], rank + 8 * (i + round));
        CU(cuCtxSynchronize());
        MPI_Barrier(WORLD);
        if (round != 1) spin_launch(spin, true, stream);
        for (int i = 0; i < BURST; i++) {
            MPI_Irecv(in[i].at, in[i].size, MPI_BYTE, previous, i, WORLD, &requests[i]);
            MPI_Isend(out[i].at, out[i].size, MPI_BYTE, next, i, WORLD, &requests[BURST + i]);
        }
        MPI_Waitall(2 * BURST, requests, MPI_STATUSES_IGNORE);
        if (round != 1 && !spin_release(spin, stream))
            FAIL("a burst of %s buffers waited for the kernel that waited for it", round ? "known" : "new");
        for (int i = 0; i < BURST; i++) CHECK_PATTERN(in[i], previous + 8 * (i + round));
    }
    if (has_word("batched")) CHECK(cuda.standin_calls("cuMemcpyBatchAsync") > 0);
}

/* The launch that was taken back runs once the GPU is free, and must then leave the buffers alone. */
static void revoked_launch(void) {
    CUstream stream;
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    Spin *spin = spin_new();
    Memory out = memory_new(DEVICE, 1 << 20), in = memory_new(DEVICE, 1 << 20);
    for (uint32_t round = 0; round < 3; round++) {
        pattern_write(out, rank + round);
        CU(cuCtxSynchronize());
        MPI_Barrier(WORLD);
        if (round) spin_launch(spin, true, stream);
        pass_on(out, in);
        CHECK_PATTERN(in, previous + round);
        pattern_write(in, 77);
        if (round) CHECK(spin_release(spin, stream));
        CU(cuCtxSynchronize());
        MPI_Barrier(WORLD);
        CHECK_PATTERN(in, 77);
    }
}

/* cudaMemcpy from pageable memory returns early. Its bytes must be sent, and must not land on a message. */
static void after_memcpy(void) {
    for (Kind kind = DEVICE; kind < KINDS; kind++)
        for (size_t size = 4096; size <= 2 << 20; size *= 22)
            for (int buffers = 0; buffers < 3; buffers++) {
                Memory gpu = memory_new(kind, size), host = memory_new(HOST, size);
                for (uint32_t round = 0; round < 6; round++) {
                    bool sends = (round + buffers) % 2;
                    pattern_write(host, rank + 8 * round);
                    MPI_Barrier(WORLD);
                    pattern_write(gpu, sends ? rank + 8 * round : 99);
                    pass_on(sends ? gpu : host, sends ? host : gpu);
                    CHECK_PATTERN(sends ? host : gpu, previous + 8 * round);
                }
                memory_free(gpu), memory_free(host);
            }
}

/* A kernel that is queued when a receive is posted still reads the old data, as a solver's last step does. */
static void early_receive(void) {
    CUstream stream;
    CU(cuStreamCreate(&stream, 0));
    Spin *spin = spin_new();
    pass_pattern_on(DEVICE, 1 << 20, 0);
    for (size_t s = 0; s < LENGTH(MESSAGE_SIZES); s++)
        for (int arrives_first = 0; arrives_first < 2; arrives_first++) {
            Memory out = memory_new(DEVICE, MESSAGE_SIZES[s]), in = memory_new(DEVICE, out.size),
                   read = memory_new(DEVICE, out.size);
            MPI_Request requests[2];
            pattern_write(out, rank);
            pass_on(out, in);
            pattern_write(in, 77);
            blend_launch(read, in, in, in, stream);
            CU(cuCtxSynchronize());
            MPI_Barrier(WORLD);
            MPI_Isend(out.at, out.size, MPI_BYTE, next, 0, WORLD, &requests[0]);
            if (arrives_first) MPI_Probe(previous, 0, WORLD, MPI_STATUS_IGNORE);
            spin_launch(spin, false, stream);
            blend_launch(read, in, in, in, stream);
            MPI_Irecv(in.at, in.size, MPI_BYTE, previous, 0, WORLD, &requests[1]);
            usleep(50000);
            CHECK(spin_release(spin, stream));
            CU(cuStreamSynchronize(stream));
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
            uint32_t *words = words_of(read);
            for (size_t i = 0; i < read.size / 4; i++) CHECK_EQ(words[i], 5 * pattern_word(i, 77) + pattern_word(1, 77));
            free(words);
            CHECK_PATTERN(in, previous);
        }
}

/* On a pre-Pascal card the launch takes all managed memory from the CPU, these buffers included. */
static void managed_overlap(void) {
    Memory unrelated = memory_new(DEVICE, 1 << 20);
    CUstream stream = chosen_stream();
    for (size_t s = 0; s < LENGTH(MESSAGE_SIZES); s++)
        for (int launch_first = 0; launch_first < 2; launch_first++) {
            Memory out = memory_new(MANAGED, MESSAGE_SIZES[s]), in = memory_new(MANAGED, MESSAGE_SIZES[s]);
            MPI_Request requests[2];
            MPI_Status statuses[2];
            for (size_t i = 0; i < out.size / 4; i++) ((uint32_t *)out.at)[i] = pattern_word(i, rank);
            if (launch_first) pattern_launch(unrelated, 0, stream);
            if (has_word("memcpy")) memcpy(in.at, out.at, out.size);
            MPI_Irecv(in.at, in.size, MPI_BYTE, previous, 0, WORLD, &requests[0]);
            MPI_Isend(out.at, out.size, MPI_BYTE, next, 0, WORLD, &requests[1]);
            pattern_launch(unrelated, 0, stream);
            MPI_Waitall(2, requests, statuses);
            CU(cuCtxSynchronize());
            CHECK_PATTERN(in, previous);
        }
}

/* A program that has launched nothing uses its managed memory from the CPU as soon as MPI returns. */
static void managed_on_cpu(void) {
    for (size_t s = 0; s < LENGTH(MESSAGE_SIZES); s++) {
        size_t count = MESSAGE_SIZES[s] / 4;
        Memory out = memory_new(MANAGED, 4 * count), in = memory_new(MANAGED, 4 * count);
        uint32_t *mine = (uint32_t *)out.at, *theirs = (uint32_t *)in.at;
        for (size_t i = 0; i < count; i++) mine[i] = i + rank;
        pass_on(out, in);
        for (size_t i = 0; i < count; i++) CHECK_EQ(theirs[i], i + previous);
        MPI_Allreduce(mine, theirs, count, MPI_UINT32_T, MPI_MAX, WORLD);
        for (size_t i = 0; i < count; i++) CHECK_EQ(theirs[i], i + ranks - 1);
    }
}

/* The job's first messages move while the thread that sends them is capturing a graph. */
static void graph_capture(void) {
    enum { EACH = (KINDS - 1) * LENGTH(MESSAGE_SIZES) };
    Memory drawn = memory_new(DEVICE, 4096), out[EACH], in[EACH];
    CUstream stream;
    CUgraph graph, executable;
    CU(cuStreamCreate(&stream, has_word("own-stream") ? CU_STREAM_NON_BLOCKING : 0));
    for (size_t i = 0; i < EACH; i++) {
        out[i] = memory_new(PINNED + i / 2, MESSAGE_SIZES[i % 2]);
        in[i] = memory_new(PINNED + i / 2, MESSAGE_SIZES[i % 2]);
        pattern_write(out[i], rank + 8 * i);
    }
    CU(cuCtxSynchronize());
    CU(cuStreamBeginCapture_v2(stream, CU_CAPTURE_GLOBAL));
    pattern_launch(drawn, 5, stream);
    for (size_t i = 0; i < EACH; i++) pass_on(out[i], in[i]);
    int mode = CU_CAPTURE_GLOBAL;
    CU(cuThreadExchangeStreamCaptureMode(&mode));
    CHECK_EQ(mode, CU_CAPTURE_GLOBAL);
    CU(cuStreamEndCapture(stream, &graph));
    for (size_t i = 0; i < EACH; i++) CHECK_PATTERN(in[i], previous + 8 * i);
    CU(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CU(cuGraphLaunch(executable, stream));
    CU(cuStreamSynchronize(stream));
    CHECK_PATTERN(drawn, 5);
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"resident-kernel", resident_kernel}, {"revoked-launch", revoked_launch},
                                  {"after-memcpy", after_memcpy},       {"managed-overlap", managed_overlap},
                                  {"managed-on-cpu", managed_on_cpu},   {"graph-capture", graph_capture},
                                  {"early-receive", early_receive},     {"resident-burst", resident_burst}};
    (void)argc;
    return run_on_gpu(find_scenario(argv, scenarios, LENGTH(scenarios)));
}
