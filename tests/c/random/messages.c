/* Point-to-point operations. Each message has a zone of the output to itself. */
#include "random.h"

/* Few, so that only their order tells most messages apart. */
enum { COMMON_TAGS = 2 };

typedef struct {
    int from, to, tag; /* the ranks are to be taken modulo a team's size */
    Shape source, target;
    int source_at, target_at;
} Message;

static int own_tag(Program *program) { return COMMON_TAGS + program->last_tag++; }

static int make_messages(Program *program, const Split *split, Slot *in, Slot *out, Message *messages) {
    Dice *dice = &program->shared;
    int count = 1 + roll(dice, MOST_MESSAGES), zone = program->words / count;
    for (int i = 0; i < count; i++) {
        Message *it = &messages[i];
        int words = roll_size(dice, zone), spare = roll(dice, 4) ? 0 : roll_size(dice, zone - words);
        it->from = roll(dice, ranks), it->to = roll(dice, ranks), it->tag = own_tag(program);
        it->source = shape_new(dice, words, program->words), it->target = shape_new(dice, words + spare, zone);
        it->source_at = roll(dice, program->words - it->source.extent + 1);
        it->target_at = i * zone + roll(dice, zone - it->target.extent + 1);
        FOR_TEAMS(team, split)
        model_move(in->image[team->member[it->from % team->size]] + it->source_at, it->source,
                   out->image[team->member[it->to % team->size]] + it->target_at, it->target, NULL);
        it->from %= split->team->size, it->to %= split->team->size;
    }
    return count;
}

/* Datatypes are freed while their messages are on the way, as the standard allows. */
static void forget(Message *messages, int count) {
    for (int i = 0; i < count; i++) shape_free(messages[i].source), shape_free(messages[i].target);
}

static void send(Program *program, const Split *split, const Slot *in, const Message *it, bool may_block) {
#define MESSAGE word_of(in, it->source_at), 1, it->source.type, it->to, it->tag, split->comm
    MPI_Request *request;
    switch (roll(&program->own, may_block ? 7 : 5)) {
        case 0: MPI_Issend(MESSAGE, pending_add(&program->pending)); break;
        case 1: MPI_Bsend(MESSAGE); break;
        case 2: MPI_Send_init(MESSAGE, request = pending_add(&program->pending)), MPI_Start(request); break;
        case 5: MPI_Send(MESSAGE); break;
        case 6: MPI_Ssend(MESSAGE); break;
        default: MPI_Isend(MESSAGE, pending_add(&program->pending));
    }
}

static void receive(Program *program, const Split *split, const Slot *out, const Message *it, int from, int tag) {
#define ROOM word_of(out, it->target_at), 1, it->target.type
    Receipt receipt = {it->from, it->tag, it->source.words};
    MPI_Request *request;
    MPI_Message message;
    MPI_Status status;
    switch (roll(&program->own, 6)) {
        case 0:
            MPI_Probe(from, tag, split->comm, &status);
            check_receipt(&status, receipt);
            /* fall through */
        case 1:
            MPI_Recv(ROOM, from, tag, split->comm, &status);
            check_receipt(&status, receipt);
            break;
        case 2:
            MPI_Mprobe(from, tag, split->comm, &message, &status);
            MPI_Imrecv(ROOM, &message, pending_add_receive(&program->pending, receipt));
            break;
        case 3:
            request = pending_add_receive(&program->pending, receipt);
            MPI_Recv_init(ROOM, from, tag, split->comm, request);
            MPI_Start(request);
            break;
        default: MPI_Irecv(ROOM, from, tag, split->comm, pending_add_receive(&program->pending, receipt));
    }
}

/* All ranks go through the messages in one order, so any call may block, and a receive needs no tag. */
void ordered_messages(Program *program, const Split *split, Slot *in, Slot *out) {
    Message messages[MOST_MESSAGES];
    int count = make_messages(program, split, in, out, messages);
    for (Message *it = messages; it < messages + count; it++) {
        if (roll(&program->shared, 3)) it->tag = roll(&program->shared, COMMON_TAGS);
        int wildcard = roll(&program->own, 3);
        int from = wildcard == 0 && it->tag >= COMMON_TAGS ? MPI_ANY_SOURCE : it->from;
        if (it->from == split->rank) send(program, split, in, it, it->to != it->from);
        if (it->to == split->rank) receive(program, split, out, it, from, wildcard == 1 ? MPI_ANY_TAG : it->tag);
    }
    forget(messages, count);
}

/* All are sent first, and then received in another order. */
void overtaking_messages(Program *program, const Split *split, Slot *in, Slot *out) {
    Message messages[MOST_MESSAGES];
    int count = make_messages(program, split, in, out, messages), order[MOST_MESSAGES];
    for (int i = 0; i < count; i++)
        if (messages[i].from == split->rank) send(program, split, in, &messages[i], false);
    shuffle(&program->own, order, count);
    for (int i = 0; i < count; i++) {
        const Message *it = &messages[order[i]];
        int from = roll(&program->own, 2) ? it->from : MPI_ANY_SOURCE;
        if (it->to == split->rank) receive(program, split, out, it, from, it->tag);
    }
    forget(messages, count);
}

void cancelled_receive(Program *program, const Split *split, Slot *in, Slot *out) {
    MPI_Request request;
    MPI_Status status;
    int is_cancelled, words = roll_size(&program->own, program->words);
    (void)in;
    MPI_Irecv(word_of(out, 0), words, MPI_UINT32_T, MPI_ANY_SOURCE, own_tag(program), split->comm, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &is_cancelled);
    CHECK(is_cancelled);
}
