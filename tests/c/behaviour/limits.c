/* Buffers that are too small, too large or out of reach, and GPUs that are too full. */
#include <sys/mman.h>

#include "../support/job.h"

/* A transfer past the end of its allocation is refused at once, and the job goes on. */
static void overrun(void) {
    MPI_Request request;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (size_t s = 0; s < LENGTH(MESSAGE_SIZES); s++) {
        Memory memory = memory_new(DEVICE, MESSAGE_SIZES[s]);
        int size = memory.size;
        CHECK_ERROR(MPI_Send(memory.at, size + 1, MPI_BYTE, next, 0, WORLD), MPI_ERR_BUFFER, "MPI_Send");
        CHECK_ERROR(MPI_Irecv(memory.at + 8, size, MPI_BYTE, previous, 0, WORLD, &request), MPI_ERR_BUFFER,
                    "MPI_Irecv");
        CHECK_ERROR(MPI_Allreduce(MPI_IN_PLACE, memory.at, size / 4 + 1, MPI_INT, MPI_SUM, WORLD),
                    MPI_ERR_BUFFER, "MPI_Allreduce");
        pass_pattern_on(DEVICE, size, s);
    }
    Memory chunks = memory_new(VIRTUAL, 4096);
    CHECK_ERROR(MPI_Send(chunks.at, 8 << 20, MPI_BYTE, next, 0, WORLD), MPI_ERR_BUFFER, "MPI_Send");
}

/* Each rank gives `words` words to a collective whose receive counts say twice that. */
static void spare_room_once(Kind kind, int words, bool to_all) {
    int room[ranks], places[ranks], given[ranks], starts[ranks];
    for (int i = 0; i < ranks; i++) room[i] = 2 * words, places[i] = 2 * words * i, given[i] = words, starts[i] = 0;
    Memory out = memory_new(kind, 4 * words), in = memory_new(kind, 8 * words * ranks);
    pattern_write(out, rank), pattern_write(in, 99);
    if (to_all) MPI_Alltoallv(out.at, given, starts, MPI_INT, in.at, room, places, MPI_INT, WORLD);
    else MPI_Gatherv(out.at, words, MPI_INT, in.at, room, places, MPI_INT, 0, WORLD);
    for (int i = 0; i < ranks && (to_all || rank == 0); i++) {
        Memory block = in;
        block.at += 4 * places[i], block.size = 4 * words;
        CHECK_PATTERN(block, i);
        block.at += block.size;
        CHECK_PATTERN(block, pattern_word(places[i] + words, 99));
    }
    memory_free(out), memory_free(in);
}

/* Room that a collective's blocks do not fill stays as it was. */
static void spare_room(void) {
    for (Kind kind = 0; kind < KINDS; kind++)
        for (int to_all = 0; to_all < 2; to_all++)
            spare_room_once(kind, 25, to_all), spare_room_once(kind, 50000, to_all);
}

/* An update that runs into a read-only page fails, and is not made again on the page before. */
static void read_only_window(void) {
    long page = sysconf(_SC_PAGESIZE), ones[2] = {1, 1};
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Win win;
    CHECK_EQ(mprotect(memory + page, page, PROT_READ), 0);
    MPI_Win_create(memory, 2 * page, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
        MPI_Accumulate(ones, 2, MPI_LONG, 1, page - sizeof(long), 2, MPI_LONG, MPI_SUM, win);
        CHECK_ERROR(MPI_Win_unlock(1, win), MPI_ERR_BUFFER, "cannot be written");
    }
    MPI_Win_free(&win);
    CHECK_EQ(((long *)(memory + page))[-1], rank);
}

/* The next buffered send does not wipe out a failure, and that does not keep the buffer attached. */
static void lost_buffered_send(void) {
    Memory memory = memory_new(rank ? POOL : HOST, 1 << 20);
    void *attached;
    int word = 0;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == 1) {
        cuda.standin_fail("cuMemcpyHtoDAsync_v2", 1, true);
        CHECK(MPI_Recv(memory.at, memory.size, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
        MPI_Sendrecv_replace(&word, 1, MPI_INT, 0, 0, 0, 0, WORLD, MPI_STATUS_IGNORE);
        return;
    }
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    CHECK_EQ(MPI_Bsend(memory.at, memory.size, MPI_BYTE, 1, 0, WORLD), MPI_SUCCESS);
    MPI_Recv(&word, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(MPI_Bsend(&word, 1, MPI_INT, 1, 0, WORLD), MPI_SUCCESS);
    CHECK_EQ(class_of(MPI_Buffer_detach(&attached, &word)), MPI_ERR_OTHER);
    CHECK_EQ(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0), MPI_SUCCESS);
    CHECK_EQ(MPI_Buffer_detach(&attached, &word), MPI_SUCCESS);
}

/* A message too long for its receive is an error there, and nothing beyond the receive is written. */
static void truncation(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (Kind kind = 0; kind < KINDS; kind++)
        for (size_t s = 0; s < LENGTH(MESSAGE_SIZES); s++) {
            size_t size = MESSAGE_SIZES[s];
            Memory out = memory_new(kind, size), in = memory_new(kind, size), beyond = in;
            MPI_Request send;
            beyond.at += size / 2, beyond.size /= 2;
            pattern_write(out, rank);
            pattern_write(beyond, 99);
            MPI_Isend(out.at, size, MPI_BYTE, next, 0, WORLD, &send);
            CHECK_ERROR(MPI_Recv(in.at, size / 2, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE),
                        MPI_ERR_TRUNCATE, "MPI_Recv");
            CHECK_EQ(MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_SUCCESS);
            CHECK_PATTERN(beyond, 99);
        }
}

/* The application holds every byte of the GPU before the job's first message. */
static void out_of_memory(void) {
    const size_t size = 3 << 20;
    Memory out[KINDS], in[KINDS];
    CUdeviceptr taken;
    for (Kind kind = DEVICE; kind < KINDS; kind++)
        out[kind] = memory_new(kind, size), in[kind] = memory_new(kind, size);
    MPI_Barrier(WORLD);
    for (size_t bite = 1 << 30; bite >= 512;)
        if (cuda.cuMemAlloc_v2(&taken, bite) != CUDA_SUCCESS) bite /= 2;
    MPI_Barrier(WORLD);
    for (Kind kind = DEVICE; kind < KINDS; kind++) {
        pattern_write(out[kind], rank + 8 * kind);
        pass_on(out[kind], in[kind]);
        CHECK_PATTERN(in[kind], previous + 8 * kind);
        pattern_write(out[kind], 0);
        MPI_Allreduce(out[kind].at, in[kind].at, size / 4, MPI_UINT32_T, MPI_MAX, WORLD);
        CHECK_PATTERN(in[kind], 0);
    }
}

/* staging MIB: memory that cannot be mapped makes each rank take this much of the GPU, and no more. */
static void staging(void) {
    const size_t size = 12 << 20;
    Memory out = memory_new(POOL, size), in = memory_new(POOL, size), mapped = memory_new(DEVICE, 1 << 20);
    /* Loading the kernels takes a little memory too. */
    MPI_Bcast(mapped.at, mapped.size, MPI_BYTE, 0, WORLD);
    size_t before = free_bytes();
    pattern_write(out, rank);
    pass_on(out, in);
    CHECK_PATTERN(in, previous);
    pattern_write(out, 0);
    MPI_Allreduce(out.at, in.at, size / 4, MPI_UINT32_T, MPI_MAX, WORLD);
    CHECK_PATTERN(in, 0);
    CHECK_EQ((before - free_bytes()) >> 20, (size_t)(ranks * atoi(scenario_words[0])));
}

/* Three irregular types, of which the kernels' tables hold only two at a time. */
static void large_types(void) {
    enum { TYPES = 3, BLOCKS = 1000000, STRIDE = 5 };
    MPI_Datatype types[TYPES];
    MPI_Request requests[2];
    int *places[TYPES];
    for (unsigned t = 0, seed = 1; t < TYPES; t++) {
        places[t] = malloc(BLOCKS * sizeof(int));
        for (int i = 0; i < BLOCKS; i++) places[t][i] = STRIDE * i + rand_r(&seed) % (STRIDE - 1);
        MPI_Type_create_indexed_block(BLOCKS, 1, places[t], MPI_UINT32_T, &types[t]);
        MPI_Type_commit(&types[t]);
    }
    Memory out = memory_new(DEVICE, 4 * STRIDE * BLOCKS), in = memory_new(DEVICE, out.size);
    uint32_t *image = malloc(in.size);
    pattern_write(out, rank);
    for (int sent = 0; sent < TYPES; sent++) {
        int received = (sent + 1) % TYPES;
        pattern_write(in, 99);
        MPI_Irecv(in.at, 1, types[received], previous, 0, WORLD, &requests[0]);
        MPI_Isend(out.at, 1, types[sent], next, 0, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        memory_read(in, 0, image, in.size);
        for (int word = 0; word < STRIDE * BLOCKS; word++) {
            bool has_come = word == places[received][word / STRIDE];
            CHECK_EQ(image[word], has_come ? pattern_word(places[sent][word / STRIDE], previous) : pattern_word(word, 99));
        }
    }
}

/* big-alltoall KIND POWER: 2^POWER doubles on each rank. */
static void big_alltoall(void) {
    Kind kind = kind_named(scenario_words[0]);
    size_t doubles = (size_t)1 << atoi(scenario_words[1]), share = doubles / ranks;
    Memory out = memory_new(kind, 8 * doubles), in = memory_new(kind, 8 * doubles);
    if (kind == HOST) pattern_write(out, rank);
    else pattern_launch(out, rank, NULL);
    CU(cuCtxSynchronize());
    MPI_Alltoall(out.at, share, MPI_DOUBLE, in.at, share, MPI_DOUBLE, WORLD);
    for (int source = 0; source < ranks; source++) {
        Memory block = in;
        block.at += 8 * share * source, block.size = 8 * share;
        CHECK_PATTERN(block, pattern_word(2 * share * rank, source));
    }
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"overrun", overrun},
                                  {"truncation", truncation},
                                  {"spare-room", spare_room},
                                  {"read-only-window", read_only_window},
                                  {"lost-buffered-send", lost_buffered_send},
                                  {"out-of-memory", out_of_memory},
                                  {"staging", staging},
                                  {"large-types", large_types},
                                  {"big-alltoall", big_alltoall}};
    (void)argc;
    return run_on_gpu(find_scenario(argv, scenarios, LENGTH(scenarios)));
}
