/* Random trees of datatype constructors. */
#include "random.h"

enum { DEPTH = 3 };

static Shape grow(Dice *dice, int words, int depth);

static Shape blank(int words) { return (Shape){MPI_DATATYPE_NULL, words, 0, malloc(sizeof(int) * words + 1)}; }

/* Adds the places of `part` at an offset, as the words from `first` on. */
static void place(Shape *whole, int first, Shape part, int offset) {
    for (int i = 0; i < part.words; i++) whole->places[first + i] = offset + part.places[i];
    if (whole->extent < offset + part.extent) whole->extent = offset + part.extent;
}

static int some_divisor(Dice *dice, int number) {
    int divisor = 1 + roll_size(dice, number < 4096 ? number - 1 : 4095);
    while (number % divisor) divisor--;
    return roll(dice, 2) ? divisor : number / divisor;
}

static Shape contiguous(int words) {
    Shape shape = blank(words);
    while (shape.extent < words) shape.places[shape.extent] = shape.extent, shape.extent++;
    MPI_Type_contiguous(words, MPI_UINT32_T, &shape.type);
    return shape;
}

static Shape vector(Dice *dice, int words, int depth) {
    int count = some_divisor(dice, words);
    Shape shape = blank(words), row = grow(dice, words / count, depth);
    int stride = row.extent + roll(dice, 3);
    for (int i = 0; i < count; i++) place(&shape, i * row.words, row, i * stride);
    MPI_Type_create_hvector(count, 1, 4 * stride, row.type, &shape.type);
    return shape_free(row), shape;
}

static Shape subarray(Dice *dice, int words, int depth) {
    int items = some_divisor(dice, words), rows = some_divisor(dice, items), inner[] = {rows, items / rows};
    int start[] = {roll(dice, 2), roll(dice, 2)}, outer[] = {inner[0] + start[0], inner[1] + 1};
    Shape shape = blank(words), item = grow(dice, words / items, depth);
    for (int i = 0; i < items; i++)
        place(&shape, i * item.words, item, ((start[0] + i / inner[1]) * outer[1] + start[1] + i % inner[1]) * item.extent);
    MPI_Type_create_subarray(2, outer, inner, start, MPI_ORDER_C, item.type, &shape.type);
    return shape_free(item), shape;
}

/* Blocks of uneven length with uneven gaps, which lie in their order or in the reverse of it. */
static Shape indexed(Dice *dice, int words, int depth) {
    int items = some_divisor(dice, words), longest = 1 + roll_size(dice, items), blocks = 0, end = 0;
    int *lengths = malloc(2 * sizeof(int) * items), *offsets = lengths + items;
    for (int left = items; left; left -= lengths[blocks++]) {
        lengths[blocks] = 1 + roll(dice, left < longest ? left : longest);
        offsets[blocks] = end + roll(dice, 2);
        end = offsets[blocks] + lengths[blocks];
    }
    Shape shape = blank(words), item = grow(dice, words / items, depth);
    for (int block = 0, done = 0, is_reversed = roll(dice, 2); block < blocks; block++) {
        if (is_reversed) offsets[block] = end - offsets[block] - lengths[block];
        for (int i = 0; i < lengths[block]; i++) place(&shape, done++ * item.words, item, (offsets[block] + i) * item.extent);
    }
    MPI_Type_indexed(blocks, lengths, offsets, item.type, &shape.type);
    return free(lengths), shape_free(item), shape;
}

static Shape structure(Dice *dice, int words, int depth) {
    Shape shape = blank(words), head = grow(dice, roll(dice, words + 1), depth);
    Shape tail = grow(dice, words - head.words, depth);
    int gap = roll(dice, 3), is_swapped = roll(dice, 2);
    MPI_Aint at[] = {is_swapped ? 4 * (tail.extent + gap) : 0, is_swapped ? 0 : 4 * (head.extent + gap)};
    place(&shape, 0, head, at[0] / 4), place(&shape, head.words, tail, at[1] / 4);
    MPI_Type_create_struct(2, (int[]){1, 1}, at, (MPI_Datatype[]){head.type, tail.type}, &shape.type);
    return shape_free(head), shape_free(tail), shape;
}

static Shape grow(Dice *dice, int words, int depth) {
    Shape (*const builders[])(Dice *, int, int) = {vector, subarray, indexed, structure};
    size_t choice = roll(dice, LENGTH(builders) + 2);
    if (!words || !depth || choice >= LENGTH(builders)) return contiguous(words);
    Shape shape = builders[choice](dice, words, depth - 1);
    MPI_Datatype loose = shape.type;
    MPI_Type_create_resized(loose, 0, 4 * (MPI_Aint)shape.extent, &shape.type);
    MPI_Type_free(&loose);
    return shape;
}

Shape shape_new(Dice *dice, int words, int room) {
    for (int depth = DEPTH;; depth--) {
        Shape shape = grow(dice, words, depth);
        if (shape.extent <= room || !depth) return MPI_Type_commit(&shape.type), shape;
        shape_free(shape);
    }
}

void shape_free(Shape shape) {
    MPI_Type_free(&shape.type);
    free(shape.places);
}

void model_move(const uint32_t *from, Shape source, uint32_t *to, Shape target, Fold *fold) {
    for (int i = 0; i < source.words; i++) {
        uint32_t *word = &to[target.places[i]], value = from[source.places[i]];
        *word = fold ? fold(*word, value) : value;
    }
}
