/* guest LIBRARY [gpu]: loads MPI late, as an interpreter does, and finds its process as it left it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "../support/gpu.h"

#define REQUIRE(condition, ...) \
    if (!(condition)) fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), exit(1)

static const char *const WATCHED[] = {"malloc", "calloc", "realloc", "free",
                                      "mmap",   "munmap", "mremap",  "brk"};
enum { FUNCTIONS = sizeof WATCHED / sizeof *WATCHED, MAX_SLOTS = 256 };

static struct {
    void *binding[FUNCTIONS];
    unsigned char code[FUNCTIONS][64];
    struct sigaction actions[NSIG];
    sigset_t mask;
} before, after;

/* The places through which loaded objects call the watched functions: what a relocation hook rewrites. */
static struct {
    void **at, *target;
} slots[MAX_SLOTS];
static int slot_count;

static int find_slots(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W)) continue;
        void **words = (void **)((object->dlpi_addr + segment->p_vaddr) & ~(uintptr_t)7);
        for (size_t i = 0; i < segment->p_filesz / 8; i++)
            for (int f = 0; f < FUNCTIONS && slot_count < MAX_SLOTS; f++)
                if (words[i] == before.binding[f])
                    slots[slot_count].at = &words[i], slots[slot_count++].target = words[i];
    }
    return 0;
}

static void observe(__typeof__(before) *state) {
    for (int f = 0; f < FUNCTIONS; f++) {
        state->binding[f] = dlsym(RTLD_DEFAULT, WATCHED[f]);
        memcpy(state->code[f], state->binding[f], sizeof state->code[f]);
    }
    for (int signal = 1; signal < NSIG; signal++) sigaction(signal, NULL, &state->actions[signal]);
    sigprocmask(SIG_BLOCK, NULL, &state->mask);
}

static void require_unchanged(const char *when) {
    observe(&after);
    for (int f = 0; f < FUNCTIONS; f++) {
        REQUIRE(after.binding[f] == before.binding[f], "%s is bound elsewhere %s", WATCHED[f], when);
        REQUIRE(!memcmp(after.code[f], before.code[f], 64), "the code of %s has changed %s", WATCHED[f],
                when);
    }
    for (int i = 0; i < slot_count; i++)
        REQUIRE(*slots[i].at == slots[i].target, "a call is redirected %s", when);
    for (int signal = 1; signal < NSIG; signal++)
        REQUIRE(after.actions[signal].sa_handler == before.actions[signal].sa_handler &&
                    after.actions[signal].sa_flags == before.actions[signal].sa_flags &&
                    sigismember(&after.mask, signal) == sigismember(&before.mask, signal),
                "signal %d is handled differently %s", signal, when);
}

#define LATE(name) ((__typeof__(name) *)dlsym(library, #name))

int main(int argc, char **argv) {
    const size_t size = 1 << 20;
    int rank, ranks;
    if (argc > 2) gpu_start();
    Memory out = memory_new(argc > 2 ? DEVICE : HOST, size);
    Memory in = {.kind = HOST, .size = size};
    in.at = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    observe(&before);
    dl_iterate_phdr(find_slots, NULL);
    REQUIRE(slot_count > 0, "no object seems to call malloc");

    REQUIRE(!dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD), "MPI is loaded already");
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    REQUIRE(library, "%s", dlerror());
    require_unchanged("after dlopen");
    LATE(MPI_Init)(NULL, NULL);
    LATE(MPI_Comm_rank)(MPI_COMM_WORLD, &rank);
    LATE(MPI_Comm_size)(MPI_COMM_WORLD, &ranks);
    int previous = (rank + ranks - 1) % ranks;
    pattern_write(out, rank);
    LATE(MPI_Sendrecv)(out.at, size, MPI_BYTE, (rank + 1) % ranks, 0, in.at, size, MPI_BYTE, previous, 0,
                       MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_PATTERN(in, previous);
    memory_free(out);
    munmap(in.at, size);
    require_unchanged("after a message");
    LATE(MPI_Finalize)();
    require_unchanged("after MPI_Finalize");
}
