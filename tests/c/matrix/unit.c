/* Each shape twice over: as an MPI datatype, and as the list of runs that the datatype should mean. */
#include "matrix.h"

MPI_Datatype element_type(int size) {
    return size == 1 ? MPI_UINT8_T : size == 4 ? MPI_UINT32_T : MPI_UINT64_T;
}

static void add_run(Unit *unit, int part, long offset, long length) {
    if (!(unit->run_count & (unit->run_count - 1)))
        unit->runs = realloc(unit->runs, 2 * (unit->run_count + 1) * sizeof(Run));
    unit->runs[unit->run_count++] = (Run){part, offset, length};
}

static int divisor_up_to(size_t number, int limit) {
    while (number % limit) limit--;
    return limit;
}

static void contiguous(Unit *unit, Recipe r) {
    unit->type = element_type(r.element);
    unit->count = r.elements;
    unit->extent = unit->size;
    add_run(unit, 0, 0, unit->size);
}

static void vector(Unit *unit, Recipe r, int direction) {
    int width = divisor_up_to(r.elements, r.grain), rows = r.elements / width;
    int stride = direction * (width + 1 + width / 2);
    MPI_Type_vector(rows, width, stride, element_type(r.element), &unit->type);
    for (long row = 0; row < rows; row++) add_run(unit, 0, row * stride * r.element, width * r.element);
    unit->extent = ((rows - 1) * abs(stride) + width) * r.element;
    unit->low = direction < 0 ? (rows - 1) * stride * r.element : 0;
}

static void subarray(Unit *unit, Recipe r) {
    int x = divisor_up_to(r.elements, r.grain + 1), y = divisor_up_to(r.elements / x, 24);
    int inner[] = {r.elements / x / y, y, x}, outer[] = {inner[0] + 1, y + 2, x + 3}, start[] = {1, 1, 2};
    MPI_Type_create_subarray(3, outer, inner, start, MPI_ORDER_C, element_type(r.element), &unit->type);
    for (long plane = start[0]; plane < start[0] + inner[0]; plane++)
        for (long row = start[1]; row < start[1] + y; row++)
            add_run(unit, 0, ((plane * outer[1] + row) * outer[2] + start[2]) * r.element, x * r.element);
    unit->extent = outer[0] * outer[1] * outer[2] * r.element;
}

/* Runs of uneven length with uneven gaps, every third pair of them out of order. */
static void indexed(Unit *unit, Recipe r) {
    long at = 0;
    for (size_t left = r.elements, i = 0; left; i++) {
        size_t length = 1 + mix(i, 1) % (2 * r.grain);
        if (length > left) length = left;
        at += i ? mix(i, 2) % 4 : 0;
        add_run(unit, 0, at * r.element, length * r.element);
        at += length, left -= length;
    }
    int *lengths = malloc(2 * unit->run_count * sizeof(int)), *places = lengths + unit->run_count;
    for (size_t i = 0; i < unit->run_count; i++) {
        Run run = unit->runs[i];
        if (i % 6 == 0 && i + 1 < unit->run_count) unit->runs[i] = unit->runs[i + 1], unit->runs[i + 1] = run;
        lengths[i] = unit->runs[i].length / r.element;
        places[i] = unit->runs[i].offset / r.element;
    }
    MPI_Type_indexed(unit->run_count, lengths, places, element_type(r.element), &unit->type);
    unit->extent = at * r.element;
    free(lengths);
}

/* A block, then a vector that lies before it. */
static void structure(Unit *unit, Recipe r) {
    int head = r.elements / 3;
    Recipe rest = r;
    rest.elements -= head;
    Unit inner = {0};
    vector(&inner, rest, 1);
    MPI_Aint places[] = {inner.extent + 3 * r.element, 0};
    MPI_Datatype loose, members[] = {element_type(r.element), inner.type};
    MPI_Type_create_struct(2, (int[]){head, 1}, places, members, &loose);
    unit->extent = places[0] + head * r.element;
    MPI_Type_create_resized(loose, 0, unit->extent, &unit->type);
    MPI_Type_free(&loose);
    add_run(unit, 0, places[0], head * r.element);
    for (size_t i = 0; i < inner.run_count; i++) add_run(unit, 0, inner.runs[i].offset, inner.runs[i].length);
    unit_free(&inner);
}

/* Many of a padded block, so that the stride comes from the count. */
static void resized(Unit *unit, Recipe r) {
    int width = divisor_up_to(r.elements, r.grain), stride = (width + 1) * r.element;
    MPI_Datatype block;
    MPI_Type_contiguous(width, element_type(r.element), &block);
    MPI_Type_create_resized(block, 0, stride, &unit->type);
    MPI_Type_free(&block);
    unit->count = r.elements / width;
    unit->extent = unit->count * stride;
    for (long i = 0; i < unit->count; i++) add_run(unit, 0, i * stride, width * r.element);
}

static void bottom(Unit *unit, Recipe r) {
    unit->parts = MAX_PARTS;
    for (int part = 0; part < MAX_PARTS; part++) add_run(unit, part, 0, (r.elements + part) / 3 * r.element);
    unit->extent = (r.elements / 3 + 2) * r.element;
}

void unit_place(Unit *unit, Recipe r, char *const *parts) {
    int lengths[MAX_PARTS];
    MPI_Aint places[MAX_PARTS];
    MPI_Datatype loose, members[MAX_PARTS];
    for (int part = 0; part < MAX_PARTS; part++) {
        lengths[part] = unit->runs[part].length / r.element;
        members[part] = element_type(r.element);
        MPI_Get_address(parts[part], &places[part]);
    }
    MPI_Type_create_struct(MAX_PARTS, lengths, places, members, &loose);
    MPI_Type_create_resized(loose, places[0], unit->extent, &unit->type);
    MPI_Type_free(&loose);
    MPI_Type_commit(&unit->type);
}

Unit unit_new(Recipe r) {
    Unit unit = {.type = MPI_DATATYPE_NULL, .count = 1, .parts = 1, .size = r.elements * r.element};
    switch (r.shape) {
        case VECTOR: vector(&unit, r, 1); break;
        case BACKWARDS: vector(&unit, r, -1); break;
        case SUBARRAY: subarray(&unit, r); break;
        case INDEXED: indexed(&unit, r); break;
        case STRUCT: structure(&unit, r); break;
        case RESIZED: resized(&unit, r); break;
        case BOTTOM: bottom(&unit, r); return unit;
        default: contiguous(&unit, r); return unit;
    }
    MPI_Type_commit(&unit.type);
    return unit;
}

void unit_free(Unit *unit) {
    MPI_Datatype type = unit->type;
    if (type != element_type(1) && type != element_type(4) && type != element_type(8)) MPI_Type_free(&type);
    free(unit->runs);
}
