/* One thread's rounds, and the buffers and communicators that they use. */
#include "random.h"

/* A program has fewer rounds the longer its buffers are. */
enum { WORDS_PER_PROGRAM = 1 << 19, FEWEST_ROUNDS = 2, MOST_ROUNDS = 40 };

#define OPERATION(name) \
    { #name, name }
static const struct {
    const char *name;
    Operation *run;
} OPERATIONS[] = {OPERATION(ordered_messages),  OPERATION(ordered_messages), OPERATION(overtaking_messages),
                  OPERATION(cancelled_receive), OPERATION(movement),         OPERATION(movement),
                  OPERATION(movement),          OPERATION(reduction),        OPERATION(reduction),
                  OPERATION(reduction),         OPERATION(one_sided),        OPERATION(through_file)};

static void refill(Program *program, Slot *slot) {
    uint32_t seed = roll(&program->shared, 1 << 30);
    for (int owner = 0; owner < ranks; owner++)
        for (int i = 0; i < program->words; i++) slot->image[owner][i] = pattern_word(i, seed * (2 * owner + 1));
    memory_write(slot->memory, 0, slot->image[rank], slot->memory.size);
}

/* New memory often has the address of what has just been freed. */
static void allocate(Program *program, Slot *slot) {
    Kind kind = has_word("gpu") ? (Kind)roll(&program->own, KINDS) : HOST;
    slot->memory = memory_new(kind, 4 * program->words);
    memory_write(slot->memory, 0, slot->image[rank], slot->memory.size);
}

static void split_job(Program *program, Split *split, MPI_Comm everyone) {
    int order[MOST_RANKS];
    shuffle(&program->shared, order, ranks);
    *split = (Split){.count = 1 + roll_size(&program->shared, (ranks - 1) / 2)};
    for (int i = 0; i < ranks; i++) {
        Team *team = &split->teams[i < split->count ? i : roll(&program->shared, split->count)];
        if (order[i] == rank) split->team = team, split->rank = team->size;
        team->member[team->size++] = order[i];
    }
    MPI_Comm_split(everyone, split->team - split->teams, split->rank, &split->comm);
}

static void compare(const Program *program, const Slot *slot, int round, const char *role, const char *operation) {
    uint32_t *found = malloc(slot->memory.size), *wanted = slot->image[rank];
    memory_read(slot->memory, 0, found, slot->memory.size);
    for (int i = memcmp(found, wanted, slot->memory.size) ? 0 : program->words; i < program->words; i++)
        if (found[i] != wanted[i])
            FAIL("program %d, thread %d, round %d: word %d of %d in the %s of %s, in %s memory, is %#x, not %#x", program->seed,
                 program->thread, round, i, program->words, role, operation, KIND_NAMES[slot->memory.kind], found[i], wanted[i]);
    free(found);
}

static void run_round(Program *program, int round) {
    Dice *dice = &program->shared;
    int order[SLOTS], count = 1 + roll(dice, SLOTS / 2), chosen[SLOTS / 2];
    shuffle(dice, order, SLOTS);
    for (int i = 0; i < count; i++) {
        Slot *in = &program->slots[order[2 * i]], *out = &program->slots[order[2 * i + 1]];
        if (roll(dice, 2)) refill(program, in);
        if (!roll(&program->own, 64)) usleep(roll_size(&program->own, 8000));
        chosen[i] = roll(dice, LENGTH(OPERATIONS));
        OPERATIONS[chosen[i]].run(program, &program->splits[roll(dice, SPLITS)], in, out);
    }
    pending_complete(&program->pending, &program->own);
    if (has_word("spoilt")) program->slots[order[1]].image[rank][program->words / 2] ^= 1;
    for (int i = 0; i < 2 * count; i++)
        compare(program, &program->slots[order[i]], round, i % 2 ? "output" : "input", OPERATIONS[chosen[i / 2]].name);
}

void run_program(int seed, int thread, MPI_Comm everyone) {
    uint64_t state = (uint64_t)seed << 16 | thread << 8;
    Program program = {.seed = seed, .thread = thread, .shared = {state}, .own = {state + 1 + rank}};
    Dice *dice = &program.shared;
    program.words = 256 << roll(dice, roll(dice, 32) ? 11 : 15);
    program.words += roll(dice, program.words / 4);
    for (Slot *slot = program.slots; slot < program.slots + SLOTS; slot++) {
        for (int owner = 0; owner < ranks; owner++) slot->image[owner] = calloc(program.words, 4);
        allocate(&program, slot);
    }
    for (Split *split = program.splits; split < program.splits + SPLITS; split++) split_job(&program, split, everyone);

    int rounds = FEWEST_ROUNDS + WORDS_PER_PROGRAM / program.words;
    for (int round = 0; round < rounds && round < MOST_ROUNDS; round++) {
        run_round(&program, round);
        Slot *slot = &program.slots[roll(&program.own, SLOTS)];
        Split *split = &program.splits[roll(dice, SPLITS)];
        if (!roll(&program.own, 4)) memory_free(slot->memory), allocate(&program, slot);
        if (!roll(dice, 8)) MPI_Comm_free(&split->comm), split_job(&program, split, everyone);
    }

    for (Split *split = program.splits; split < program.splits + SPLITS; split++) MPI_Comm_free(&split->comm);
    for (Slot *slot = program.slots; slot < program.slots + SLOTS; slot++) {
        for (int owner = 0; owner < ranks; owner++) free(slot->image[owner]);
        memory_free(slot->memory);
    }
}
