/* One epoch on a new window, in which each rank accesses a few others. */
#include "random.h"

enum { PUT, GET, ACCUMULATE, CALLS };
enum { FENCE, LOCK_ALL, LOCK_EACH, EPOCHS };
enum { MOST_ACCESSES = 4 };

static void access_window(int call, void *local, Shape source, int peer, int at, Shape target, MPI_Win window) {
    if (call == PUT) MPI_Put(local, 1, source.type, peer, at, 1, target.type, window);
    else if (call == GET) MPI_Get(local, 1, target.type, peer, at, 1, source.type, window);
    else MPI_Accumulate(local, 1, source.type, peer, at, 1, target.type, MPI_SUM, window);
}

/* Each put or get has a zone of the output to itself. Sums share one, since their order does not matter. */
void one_sided(Program *program, const Split *split, Slot *in, Slot *out) {
    Dice *dice = &program->shared;
    int call = roll(dice, CALLS), epoch = roll(dice, EPOCHS), accesses = 1 + roll(dice, MOST_ACCESSES);
    int zone = program->words / (call == ACCUMULATE ? 1 : accesses);
    MPI_Win window;
    MPI_Win_create(word_of(call == GET ? in : out, 0), 4 * program->words, 4, MPI_INFO_NULL, split->comm, &window);
    if (epoch == FENCE) MPI_Win_fence(0, window);
    else MPI_Barrier(split->comm);
    if (epoch == LOCK_ALL) MPI_Win_lock_all(0, window);

    for (int i = 0; i < accesses; i++) {
        int words = roll_size(dice, zone), shift = roll(dice, ranks), is_exclusive = roll(dice, 2);
        Shape source = shape_new(dice, words, program->words), target = shape_new(dice, words, zone);
        int from = roll(dice, program->words - source.extent + 1), to = call == ACCUMULATE ? 0 : i * zone;
        FOR_TEAMS(team, split)
        for (int origin = 0; origin < team->size; origin++) {
            int near = team->member[origin], far = team->member[(origin + shift) % team->size];
            model_move(in->image[call == GET ? far : near] + from, source, out->image[call == GET ? near : far] + to, target,
                       call == ACCUMULATE ? sum : NULL);
        }
        int peer = (split->rank + shift) % split->team->size;
        if (epoch == LOCK_EACH) MPI_Win_lock(is_exclusive ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, peer, 0, window);
        if (call == GET) access_window(call, word_of(out, to), source, peer, from, target, window);
        else access_window(call, word_of(in, from), source, peer, to, target, window);
        if (epoch == LOCK_EACH) MPI_Win_unlock(peer, window);
        shape_free(source), shape_free(target);
    }

    if (epoch == FENCE) MPI_Win_fence(0, window);
    if (epoch == LOCK_ALL) MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}
