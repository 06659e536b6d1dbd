/* Messages of scattered doubles, each both as a datatype and as a list of the elements' positions. */
#ifndef WEFT_BENCHES_SCATTERED_H
#define WEFT_BENCHES_SCATTERED_H

#include "timing.h"

enum { MOST_MESSAGES = 26 };

/* The messages that leave an array, or those that enter one. */
typedef struct {
    int messages;
    MPI_Datatype types[MOST_MESSAGES];
    int starts[MOST_MESSAGES + 1]; /* of each message in `positions` */
    uint32_t *positions;
    size_t elements; /* of the array */
} Selection;

static int selected(const Selection *selection) { return selection->starts[selection->messages]; }

/* Blocks of one to eight elements, with gaps of one to eight. */
static Selection irregular_blocks(int count, unsigned seed) {
    Selection selection = {.messages = 1, .positions = malloc(sizeof(uint32_t) * 8 * count)};
    int *lengths = malloc(count * sizeof(int)), *offsets = malloc(count * sizeof(int));
    unsigned same_lengths = 1;
    for (int block = 0; block < count; block++) {
        offsets[block] = selection.elements += 1 + rand_r(&seed) % 8;
        lengths[block] = 1 + rand_r(&same_lengths) % 8;
        for (int i = 0; i < lengths[block]; i++) selection.positions[selection.starts[1]++] = selection.elements++;
    }
    MPI_Type_indexed(count, lengths, offsets, MPI_DOUBLE, &selection.types[0]);
    MPI_Type_commit(&selection.types[0]);
    free(lengths), free(offsets);
    return selection;
}

typedef struct {
    Selection sent, received;
    Memory out, in;
} Exchange;

static Exchange exchange_new(Kind kind, Selection sent, Selection received) {
    return (Exchange){sent, received, memory_new(kind, 8 * sent.elements), memory_new(kind, 8 * received.elements)};
}

/* Sends to the next rank and receives from the previous one, with the datatypes. */
static void exchange_typed(const void *what, int runs) {
    const Exchange *it = what;
    MPI_Request requests[2 * MOST_MESSAGES];
    MPI_Status statuses[2 * MOST_MESSAGES];
    for (int run = 0, count = it->sent.messages; run < runs; run++) {
        for (int i = 0; i < count; i++) MPI_Irecv(it->in.at, 1, it->received.types[i], previous, i, WORLD, &requests[i]);
        for (int i = 0; i < count; i++) MPI_Isend(it->out.at, 1, it->sent.types[i], next, i, WORLD, &requests[count + i]);
        MPI_Waitall(2 * count, requests, statuses);
    }
}

/* Times one way to make the exchange, and checks every element of the receiving array. */
static double measure_exchange(Batch *batch, const Exchange *it) {
    const uint32_t UNTOUCHED = 1 << 20;
    pattern_write(it->out, rank), pattern_write(it->in, UNTOUCHED);
    if (it->in.kind != HOST) CU(cuCtxSynchronize());
    double seconds = measure(batch, it);
    uint32_t *image = malloc(it->in.size);
    memory_read(it->in, 0, image, it->in.size);
    for (int i = 0; i < 2 * selected(&it->sent); i++) {
        size_t from = 2 * it->sent.positions[i / 2] + i % 2, to = 2 * it->received.positions[i / 2] + i % 2;
        CHECK_EQ(image[to], pattern_word(from, previous));
        image[to] = pattern_word(to, UNTOUCHED);
    }
    for (size_t i = 0; i < it->in.size / 4; i++) CHECK_EQ(image[i], pattern_word(i, UNTOUCHED));
    free(image);
    return seconds;
}

#endif
