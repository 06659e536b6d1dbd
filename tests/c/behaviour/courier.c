/* The kernel that stays on the GPU during dense traffic. Each round's data comes from the last one's, so
   that a stale or lost byte shows in the end, and no check has to come between two rounds. */
#include <pthread.h>
#include <stdatomic.h>

#include "../support/job.h"

enum { ROUNDS = 300, PARTS = 150 };
static const size_t SIZES[] = {8, 44, 52, 1028, 20 << 10, 200 << 10};

static CUstream stream;
static void (*between_rounds)(int round);

/* More messages than one job holds, at odd addresses and of odd lengths. */
static void in_parts(Memory out, Memory in) {
    MPI_Request requests[2 * PARTS];
    for (size_t i = 0; i < PARTS; i++) {
        size_t start = out.size * i / PARTS, length = out.size * (i + 1) / PARTS - start;
        MPI_Irecv(in.at + start, length, MPI_BYTE, previous, i, WORLD, &requests[2 * i]);
        MPI_Isend(out.at + start, length, MPI_BYTE, next, i, WORLD, &requests[2 * i + 1]);
    }
    MPI_Waitall(2 * PARTS, requests, MPI_STATUSES_IGNORE);
}

/* A word, which suits the courier, and then the rest in two messages that are too long for it. */
static void short_and_long(Memory out, Memory in) {
    const size_t ends[] = {0, 4, out.size / 2, out.size};
    for (int i = 0; i < 3; i++)
        MPI_Sendrecv(out.at + ends[i], ends[i + 1] - ends[i], MPI_BYTE, next, 0, in.at + ends[i], ends[i + 1] - ends[i],
                     MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
}

static void allreduce(Memory out, Memory in) {
    MPI_Allreduce(out.at, in.at, out.size / 4, MPI_UINT32_T, MPI_SUM, WORLD);
}

/* What `in` holds after so many rounds. */
static void check_chain(Memory in, bool sums, int rounds) {
    size_t count = in.size / 4;
    uint32_t *model = malloc(in.size), *found = malloc(in.size);
    int origin = (rank + rounds * (ranks - 1)) % ranks;
    for (size_t i = 0; i < count; i++) model[i] = pattern_word(i, sums ? 0 : origin);
    for (int round = 0; round < rounds; round++) {
        uint32_t second = model[1];
        for (size_t i = 0; i < count; i++) model[i] = (5 * model[i] + second) * (sums ? ranks : 1);
    }
    memory_read(in, 0, found, in.size);
    for (size_t i = 0; i < count; i++) CHECK_EQ(found[i], model[i]);
    free(model), free(found);
}

/* An even number of ranks would shift every bit out of a sum. */
static void chain(Kind kind, size_t size, void (*exchange)(Memory, Memory), int rounds) {
    bool sums = exchange == allreduce;
    CHECK(!sums || ranks % 2);
    Memory out = memory_new(kind, size), in = memory_new(kind, size);
    pattern_write(in, sums ? 0 : rank);
    for (int round = 0; round < rounds; round++) {
        blend_launch(out, in, in, in, stream);
        CU(cuStreamSynchronize(stream));
        exchange(out, in);
        if (between_rounds) between_rounds(round);
    }
    check_chain(in, sums, rounds);
    memory_free(out), memory_free(in);
}

static void prepare(void) {
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    pass_pattern_on(DEVICE, 1 << 20, 0);
}

static void messages(void) {
    prepare();
    Kind kind = kind_named(scenario_words[0]);
    for (size_t s = 0; s < LENGTH(SIZES); s++) chain(kind, SIZES[s], pass_on, ROUNDS);
    chain(kind, 1028, in_parts, 40), chain(kind, 20 << 10, in_parts, 40);
}

/* No long message has the kernels loaded here. */
static void short_only(void) {
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    chain(DEVICE, 8, pass_on, 10 * ROUNDS);
}

static void reductions(void) {
    prepare();
    for (size_t s = 0; s < LENGTH(SIZES); s++) chain(DEVICE, SIZES[s], allreduce, ROUNDS);
}

/* Pauses of about the courier's patience, so that some jobs are posted just as it leaves. */
static void pause_now_and_then(int round) {
    double longest = cuda.standin_calls ? 6e-3 : 60e-6;
    double end = seconds_on(CLOCK_MONOTONIC) + longest * (round * 7919 % 1000) / 1000;
    while (round % 20 == 0 && seconds_on(CLOCK_MONOTONIC) < end)
        if (cuda.standin_calls) usleep(100);
}

static void pauses(void) {
    prepare();
    between_rounds = pause_now_and_then;
    chain(DEVICE, 52, pass_on, cuda.standin_calls ? 2000 : 60000);
}

/* Launches keep it from leaving, and some try that just as it leaves. */
static void among_launches(void) {
    prepare();
    between_rounds = pause_now_and_then;
    chain(DEVICE, 520 << 10, short_and_long, cuda.standin_calls ? 600 : 6000);
}

static void synchronise_device(int round) { (void)round, CU(cuCtxSynchronize()); }

/* Each visit holds such a program up, so there are few. */
static void device_syncs(void) {
    enum { STEPS = 1000 };
    prepare();
    between_rounds = synchronise_device;
    uint64_t launches = -cuda.standin_calls("cuLaunchKernel");
    chain(DEVICE, 8, pass_on, STEPS);
    launches += cuda.standin_calls("cuLaunchKernel") - STEPS;
    CHECK(has_word("off") ? launches == 0 : launches >= 1 && launches <= 8);
}

static atomic_int frees;

static void *free_memory(void *unused) {
    CU(cuCtxSetCurrent(gpu_context));
    for (; frees < 20; frees++) usleep(3000), memory_free(memory_new(DEVICE, 4096)), CU(cuCtxSynchronize());
    return unused;
}

/* Calls that wait for every kernel get their turn, although the traffic never pauses. */
static void beside_frees(void) {
    prepare();
    Memory out = memory_new(DEVICE, 64), in = memory_new(DEVICE, 64);
    pthread_t thread;
    pattern_write(out, rank);
    CHECK_EQ(pthread_create(&thread, NULL, free_memory, NULL), 0);
    for (int fewest = 0; fewest < 20; MPI_Allreduce(MPI_IN_PLACE, &fewest, 1, MPI_INT, MPI_MIN, WORLD))
        pass_on(out, in), fewest = frees;
    pthread_join(thread, NULL);
    CHECK_PATTERN(in, previous);
}

/* A courier that is summoned to a full GPU never starts, and nothing waits for it. */
static void full_gpu(void) {
    prepare();
    Spin *spin = spin_new();
    Memory out = memory_new(DEVICE, 1024), in = memory_new(DEVICE, 1024);
    for (uint32_t round = 0; round < 3; round++) {
        for (int i = 0; i < ROUNDS; i++) pass_on(out, in);
        if (rank == 0) spin_launch(spin, true, stream);
        pattern_write(out, rank + round);
        for (int i = 0; i < 40; i++) pass_on(out, in);
        if (rank == 0) CHECK(spin_release(spin, stream));
        CHECK_PATTERN(in, previous + round);
    }
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"messages", messages},         {"reductions", reductions},
                                  {"pauses", pauses},             {"device-syncs", device_syncs},
                                  {"beside-frees", beside_frees}, {"full-gpu", full_gpu},
                                  {"short-only", short_only},     {"among-launches", among_launches}};
    (void)argc;
    return run_on_gpu(find_scenario(argv, scenarios, LENGTH(scenarios)));
}
