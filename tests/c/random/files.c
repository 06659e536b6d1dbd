/* Each rank writes a block of a new file, and reads another's. */
#include "random.h"

void through_file(Program *program, const Split *split, Slot *in, Slot *out) {
    Dice *dice = &program->shared;
    int words = roll_size(dice, program->words), shift = roll(dice, ranks), is_collective = roll(dice, 2);
    Shape source = shape_new(dice, words, program->words), target = shape_new(dice, words, program->words);
    FOR_TEAMS(team, split)
    for (int i = 0; i < team->size; i++)
        model_move(in->image[team->member[(i + shift) % team->size]], source, out->image[team->member[i]], target, NULL);

    char name[64];
    MPI_File file;
    MPI_Request request;
    MPI_Offset own = 4L * words * split->rank, other = 4L * words * ((split->rank + shift) % split->team->size);
    snprintf(name, sizeof name, "random-%d-%d-%d", program->seed, program->thread, split->team->member[0]);
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File_open(split->comm, name, mode, MPI_INFO_NULL, &file);
    (is_collective ? MPI_File_write_at_all : MPI_File_write_at)(file, own, word_of(in, 0), 1, source.type, MPI_STATUS_IGNORE);
    MPI_Barrier(split->comm);
    (is_collective ? MPI_File_iread_at_all : MPI_File_iread_at)(file, other, word_of(out, 0), 1, target.type, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    shape_free(source), shape_free(target);
}
