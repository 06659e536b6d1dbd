// ranks: 1
#include <stddef.h>

#include "common.h"

static int numbers[256];

/* Packs one item from `numbers`, whose values are their indices, checks its bounds in ints, and frees it. */
static const int *picked(MPI_Datatype type, int count, int lower, int extent) {
    static int packed[256];
    int position = 0, bytes;
    MPI_Aint lb, span;
    for (int i = 0; i < LENGTH(numbers); i++) numbers[i] = i - 128;
    MPI_Type_commit(&type);
    MPI_Type_size(type, &bytes);
    MPI_Type_get_extent(type, &lb, &span);
    MPI_Pack(numbers + 128, 1, type, packed, sizeof packed, &position, WORLD);
    CHECK_EQ(bytes, count * sizeof(int));
    CHECK_EQ(position, bytes);
    CHECK_EQ(lb, lower * (int)sizeof(int));
    CHECK_EQ(span, extent * (int)sizeof(int));
    MPI_Type_free(&type);
    return packed;
}

#define CHECK_TYPE(type, lower, extent, ...)                                          \
    do {                                                                              \
        const int *got = picked(type, LENGTH(((int[]){__VA_ARGS__})), lower, extent); \
        CHECK_INTS(got, __VA_ARGS__);                                                 \
    } while (0)

static void constructors(void) {
    MPI_Datatype type, wide;
    MPI_Type_vector(3, 2, -4, MPI_INT, &type);
    CHECK_TYPE(type, -8, 10, 0, 1, -4, -3, -8, -7);
    MPI_Type_create_hvector_c(2, 1, 12, MPI_INT, &type);
    CHECK_TYPE(type, 0, 4, 0, 3);
    MPI_Type_indexed(3, (int[]){2, 0, 1}, (int[]){5, 99, 2}, MPI_INT, &type);
    CHECK_TYPE(type, 2, 5, 5, 6, 2);
    MPI_Type_create_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){-4, 8}, MPI_INT, &type);
    CHECK_TYPE(type, -1, 5, -1, 2, 3);
    MPI_Type_create_indexed_block(2, 2, (int[]){4, 0}, MPI_INT, &type);
    CHECK_TYPE(type, 0, 6, 4, 5, 0, 1);
    MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){8, 16}, MPI_2INT, &type);
    CHECK_TYPE(type, 2, 4, 2, 3, 4, 5);
    MPI_Type_create_resized(MPI_INT, -4, 12, &wide);
    MPI_Type_contiguous(3, wide, &type);
    MPI_Type_free(&wide);
    CHECK_TYPE(type, -1, 9, 0, 3, 6);
}

static void arrays(void) {
    const int sizes[] = {4, 5}, grid[] = {2, 2}, distribs[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
    const int dargs[] = {MPI_DISTRIBUTE_DFLT_DARG, 2};
    MPI_Datatype type;
    MPI_Type_create_subarray(2, sizes, grid, (int[]){1, 3}, MPI_ORDER_C, MPI_INT, &type);
    CHECK_TYPE(type, 0, 20, 8, 9, 13, 14);
    MPI_Type_create_subarray(2, sizes, grid, (int[]){1, 3}, MPI_ORDER_FORTRAN, MPI_INT, &type);
    CHECK_TYPE(type, 0, 20, 13, 14, 17, 18);
    MPI_Type_create_darray(4, 2, 2, sizes, distribs, dargs, grid, MPI_ORDER_C, MPI_INT, &type);
    CHECK_TYPE(type, 0, 20, 10, 11, 14, 15, 16, 19);
    MPI_Type_create_darray(4, 1, 2, sizes, distribs, dargs, grid, MPI_ORDER_FORTRAN, MPI_INT, &type);
    CHECK_TYPE(type, 0, 20, 8, 9, 12, 13);
}

static void structs_and_elements(void) {
    struct Item {
        double value;
        char marks[3];
    } out[2] = {{1.5, "ab"}, {2.5, "cd"}}, in[2] = {{0, ""}, {0, ""}};
    MPI_Datatype type;
    MPI_Aint lb, extent;
    MPI_Status status;
    int elements, position = 0;
    char packed[22];
    MPI_Type_create_struct(2, (int[]){1, 3}, (MPI_Aint[]){0, offsetof(struct Item, marks)},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR}, &type);
    MPI_Type_commit(&type);
    MPI_Type_get_extent(type, &lb, &extent);
    CHECK_EQ(extent, sizeof(struct Item));
    MPI_Type_get_true_extent(type, &lb, &extent);
    CHECK_EQ(extent, 11);
    MPI_Pack(out, 2, type, packed, sizeof packed, &position, WORLD);
    MPI_Sendrecv(packed, 20, MPI_PACKED, 0, 0, in, 2, type, 0, 0, MPI_COMM_SELF, &status);
    MPI_Get_elements(&status, type, &elements);
    CHECK(elements == 6 && count_of(&status, type) == MPI_UNDEFINED);
    CHECK(in[1].value == 2.5 && strcmp(in[0].marks, "ab") == 0 && strcmp(in[1].marks, "c") == 0);
    MPI_Type_free(&type);
}

static void contents(void) {
    MPI_Datatype inner, type, found;
    int integers[8], counts[3], combiner;
    MPI_Count large[4], wide[4];
    MPI_Aint address;
    MPI_Type_contiguous_c(1LL << 33, MPI_SHORT, &inner);
    MPI_Type_create_hvector(2, 1, 64, inner, &type);
    MPI_Type_free(&inner);
    MPI_Type_size(type, counts);
    MPI_Type_size_c(type, large);
    CHECK(counts[0] == MPI_UNDEFINED && large[0] == 1LL << 35);

    MPI_Type_get_envelope(type, &counts[0], &counts[1], &counts[2], &combiner);
    CHECK_INTS(counts, 2, 1, 1);
    MPI_Type_get_contents(type, 8, 1, 1, integers, &address, &inner);
    CHECK(combiner == MPI_COMBINER_HVECTOR && integers[0] == 2 && integers[1] == 1 && address == 64);
    MPI_Type_get_envelope_c(inner, &wide[0], &wide[1], &wide[2], &wide[3], &combiner);
    CHECK_INTS(wide, 0, 0, 1, 1);
    MPI_Type_get_contents_c(inner, 0, 0, 4, 1, NULL, NULL, large, &found);
    CHECK(combiner == MPI_COMBINER_CONTIGUOUS && large[0] == 1LL << 33 && found == MPI_SHORT);
    MPI_Type_free(&inner);
    MPI_Type_free(&type);
}

static void external32(void) {
    const unsigned char expected[] = {0xc0, 0x04, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 0xfe, 0xfe};
    struct {
        double value;
        int index;
    } out = {-2.5, -258}, in;
    unsigned char packed[sizeof expected];
    MPI_Aint bytes, position = 0;
    MPI_Pack_external_size("external32", 1, MPI_DOUBLE_INT, &bytes);
    MPI_Pack_external("external32", &out, 1, MPI_DOUBLE_INT, packed, bytes, &position);
    CHECK(position == sizeof expected && memcmp(packed, expected, sizeof expected) == 0);
    position = 0;
    MPI_Unpack_external("external32", packed, bytes, &position, &in, 1, MPI_DOUBLE_INT);
    CHECK(in.value == -2.5 && in.index == -258);
}

static void named_types(void) {
    MPI_Datatype type, again;
    char name[MPI_MAX_OBJECT_NAME];
    int length, bytes;
    MPI_Type_get_name(MPI_UINT16_T, name, &length);
    CHECK(strcmp(name, "MPI_UINT16_T") == 0 && length == 12);
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type);
    CHECK(type == MPI_REAL8);
    MPI_Type_get_value_index(MPI_FLOAT, MPI_INT, &type);
    CHECK(type == MPI_FLOAT_INT);
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &type);
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &again);
    MPI_Type_size(type, &bytes);
    CHECK(type == again && bytes == 8);
    MPI_Type_size(MPIX_BFLOAT16, &bytes);
    CHECK_EQ(bytes, 2);
}

MAIN(constructors, arrays, structs_and_elements, contents, named_types, external32)
