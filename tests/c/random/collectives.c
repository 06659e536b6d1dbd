/* Collectives, each in its blocking, nonblocking or persistent form. */
#include "random.h"

#define COLLECTIVE(Name, Nonblocking, ...)                                                              \
    do {                                                                                                \
        MPI_Request *request = form ? pending_add(&program->pending) : NULL;                            \
        if (form == 0) MPI_##Name(__VA_ARGS__);                                                         \
        else if (form == 1) MPI_##Nonblocking(__VA_ARGS__, request);                                    \
        else MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, request), MPI_Start(request);                \
    } while (0)

enum { BARRIER, BCAST, GATHER, SCATTER, ALLGATHER, ALLTOALL, ALLTOALLV, MOVEMENTS };

/* Whether a block goes from one rank of a team to another. */
static bool travels(int call, int from, int to, int root) {
    switch (call) {
        case BARRIER: return false;
        case BCAST: return from == root && to != root;
        case GATHER: return to == root;
        case SCATTER: return from == root;
        case ALLTOALLV: return (from + 2 * to + root) % 3;
        default: return true;
    }
}

/* Odd and even ranks of the job have different datatypes. */
void movement(Program *program, const Split *split, Slot *in, Slot *out) {
    Dice *dice = &program->shared;
    int call = roll(dice, MOVEMENTS), form = roll(dice, 3), root = roll(dice, ranks);
    int room = program->words / (call == BCAST ? 1 : ranks), words = roll_size(dice, room);
    Shape sources[2], targets[2];
    for (int i = 0; i < 2; i++) sources[i] = shape_new(dice, words, room), targets[i] = shape_new(dice, words, room);

    bool scatters = call == SCATTER || call >= ALLTOALL, gathers = call == GATHER || call >= ALLGATHER;
    FOR_TEAMS(team, split)
    for (int from = 0; from < team->size; from++)
        for (int to = 0; to < team->size; to++) {
            int sender = team->member[from], receiver = team->member[to];
            Shape source = sources[sender % 2], target = targets[receiver % 2];
            if (travels(call, from, to, root % team->size))
                model_move(in->image[sender] + scatters * to * source.extent, source,
                           out->image[receiver] + gathers * from * target.extent, target, NULL);
        }

    void *input = word_of(in, 0), *output = word_of(out, 0);
    MPI_Datatype source = sources[rank % 2].type, target = targets[rank % 2].type;
    MPI_Comm comm = split->comm;
    int(*counts)[MOST_RANKS] = program->counts[out - program->slots];
    bool is_root = split->rank == (root %= split->team->size);
    for (int i = 0; i < split->team->size; i++)
        counts[0][i] = travels(call, split->rank, i, root), counts[1][i] = travels(call, i, split->rank, root), counts[2][i] = i;
    switch (call) {
        case BARRIER: COLLECTIVE(Barrier, Ibarrier, comm); break;
        case BCAST: COLLECTIVE(Bcast, Ibcast, is_root ? input : output, 1, is_root ? source : target, root, comm); break;
        case GATHER: COLLECTIVE(Gather, Igather, input, 1, source, output, 1, target, root, comm); break;
        case SCATTER: COLLECTIVE(Scatter, Iscatter, input, 1, source, output, 1, target, root, comm); break;
        case ALLGATHER: COLLECTIVE(Allgather, Iallgather, input, 1, source, output, 1, target, comm); break;
        case ALLTOALL: COLLECTIVE(Alltoall, Ialltoall, input, 1, source, output, 1, target, comm); break;
        default:
            COLLECTIVE(Alltoallv, Ialltoallv, input, counts[0], counts[2], source, output, counts[1], counts[2], target, comm);
    }
    for (int i = 0; i < 2; i++) shape_free(sources[i]), shape_free(targets[i]);
}

static uint32_t either(uint32_t left, uint32_t right) { return left ^ right; }
static uint32_t greater(uint32_t left, uint32_t right) { return left > right ? left : right; }
/* Associative but not commutative, so that a fold in the wrong order shows. */
static uint32_t splice(uint32_t left, uint32_t right) {
    return (left & 0xFF000000) | (right & 0xFF0000) | ((left + right) & 0xFFFF);
}

static void splice_all(void *left, void *right, int *count, MPI_Datatype *type) {
    (void)type;
    for (uint32_t *from = left, *to = right, *end = to + *count; to < end; from++, to++) *to = splice(*from, *to);
}

enum { ALLREDUCE, REDUCE, SCAN, REDUCE_SCATTER, REDUCTIONS };

void reduction(Program *program, const Split *split, Slot *in, Slot *out) {
    Fold *const folds[] = {sum, either, greater, splice};
    MPI_Op ops[] = {MPI_SUM, MPI_BXOR, MPI_MAX, MPI_OP_NULL};
    Dice *dice = &program->shared;
    int call = roll(dice, REDUCTIONS), form = roll(dice, 3), root = roll(dice, ranks), choice = roll(dice, 4);
    int room = program->words / (call == REDUCE_SCATTER ? ranks : 1), words = roll_size(dice, room);
    bool is_users = folds[choice] == splice, in_place = (call == ALLREDUCE || call == SCAN) && !roll(dice, 3);
    Shape shape = shape_new(dice, words, is_users ? 0 : room);

    Slot *operands = in_place ? out : in;
    uint32_t *total = malloc(4 * shape.extent + 1);
    FOR_TEAMS(team, split)
    for (int block = 0; block < (call == REDUCE_SCATTER ? team->size : 1); block++) {
        for (int i = 0; i < team->size; i++) {
            model_move(operands->image[team->member[i]] + block * shape.extent, shape, total, shape, i ? folds[choice] : NULL);
            if (call == SCAN) model_move(total, shape, out->image[team->member[i]], shape, NULL);
        }
        for (int i = 0; i < team->size; i++)
            if (call == ALLREDUCE || (call == REDUCE && i == root % team->size) || (call == REDUCE_SCATTER && i == block))
                model_move(total, shape, out->image[team->member[i]], shape, NULL);
    }
    free(total);

    if (is_users) MPI_Op_create(splice_all, false, &ops[choice]);
#define OPERANDS \
    in_place ? MPI_IN_PLACE : word_of(in, 0), word_of(out, 0), is_users ? words : 1, is_users ? MPI_UINT32_T : shape.type, ops[choice]
    switch (call) {
        case ALLREDUCE: COLLECTIVE(Allreduce, Iallreduce, OPERANDS, split->comm); break;
        case REDUCE: COLLECTIVE(Reduce, Ireduce, OPERANDS, root % split->team->size, split->comm); break;
        case SCAN: COLLECTIVE(Scan, Iscan, OPERANDS, split->comm); break;
        default: COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, OPERANDS, split->comm);
    }
    if (is_users) MPI_Op_free(&ops[choice]);
    shape_free(shape);
}
