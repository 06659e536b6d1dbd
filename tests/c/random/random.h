/* Random programs. Every rank works the whole of one out on a sequential model, and runs its own part through MPI.

   A program is a series of rounds. A round starts a few operations, each on buffers of its own, completes them in
   some way, and compares the buffers with the model. What one round receives, later ones pass on. */
#ifndef WEFT_TESTS_RANDOM_H
#define WEFT_TESTS_RANDOM_H

#include "../support/job.h"

enum { MOST_RANKS = 16, SLOTS = 8, SPLITS = 3, MOST_MESSAGES = 12 };

typedef struct {
    uint64_t state;
} Dice;

/* A number from 0 to sides - 1. */
static inline int roll(Dice *dice, int sides) {
    dice->state = dice->state * 6364136223846793005u + 1442695040888963407u;
    uint64_t mixed = (dice->state ^ dice->state >> 32) * 0xD6E8FEB86659FD93u;
    return (mixed >> 32) * sides >> 32;
}

/* A number from 0 to `most`, of which every length in bits is as likely. */
static inline int roll_size(Dice *dice, int most) {
    int below = 1 << roll(dice, 33 - __builtin_clz(most | 1)), size = below / 2 + roll(dice, below - below / 2);
    return size < most ? size : most;
}

/* The numbers from 0 to count - 1 in some order. */
static inline void shuffle(Dice *dice, int *order, int count) {
    for (int i = 0; i < count; i++) {
        int other = roll(dice, i + 1);
        order[i] = order[other], order[other] = i;
    }
}

/* A datatype of 32-bit words, and where each of them lies, which is worked out without MPI. */
typedef struct {
    MPI_Datatype type;
    int words, extent;
    int *places;
} Shape;

/* Its extent is at most `room`, or else it is contiguous. */
Shape shape_new(Dice *dice, int words, int room);
void shape_free(Shape shape);
/* The model's transfer. Without a `fold` the target is overwritten. */
typedef uint32_t Fold(uint32_t left, uint32_t right);
static inline uint32_t sum(uint32_t left, uint32_t right) { return left + right; }
void model_move(const uint32_t *from, Shape source, uint32_t *to, Shape target, Fold *fold);

/* A buffer of this rank's, and what it should hold on every rank. */
typedef struct {
    Memory memory;
    uint32_t *image[MOST_RANKS];
} Slot;

static inline uint32_t *word_of(const Slot *slot, int index) { return (uint32_t *)slot->memory.at + index; }

/* The ranks of one communicator, as ranks of the job. */
typedef struct {
    int size, member[MOST_RANKS];
} Team;

/* The job cut into teams, all of which do the same operation. */
typedef struct {
    MPI_Comm comm;
    int count;
    Team teams[MOST_RANKS];
    const Team *team; /* this rank's, and its rank there */
    int rank;
} Split;

#define FOR_TEAMS(team, split) for (const Team *team = (split)->teams; team < (split)->teams + (split)->count; team++)

/* What a receive must report. Other requests have a source of MPI_UNDEFINED. */
typedef struct {
    int source, tag, words;
} Receipt;

typedef struct {
    int count;
    MPI_Request requests[SLOTS * MOST_MESSAGES];
    Receipt receipts[SLOTS * MOST_MESSAGES];
} Pending;

/* The place for a request that the round completes. */
MPI_Request *pending_add(Pending *pending);
MPI_Request *pending_add_receive(Pending *pending, Receipt receipt);
void pending_complete(Pending *pending, Dice *dice);
void check_receipt(const MPI_Status *status, Receipt receipt);

/* One thread's part of a program. */
typedef struct {
    int seed, thread;
    Dice shared; /* every rank rolls these alike */
    Dice own;    /* for choices that no other rank needs to know */
    int words;   /* of each slot */
    int last_tag;
    Slot slots[SLOTS];
    Split splits[SPLITS];
    Pending pending;
    int counts[SLOTS][3][MOST_RANKS]; /* the arrays of a collective, by its output's slot */
} Program;

/* Does an operation on the model, and starts it in MPI. */
typedef void Operation(Program *program, const Split *split, Slot *in, Slot *out);
Operation ordered_messages, overtaking_messages, cancelled_receive, movement, reduction, one_sided, through_file;

/* Runs a thread's part on a communicator of all ranks. */
void run_program(int seed, int thread, MPI_Comm everyone);

/* Notes what the process holds between two programs. */
void growth_sample(void);
/* Fails if that has grown. */
void growth_judge(void);

#endif
