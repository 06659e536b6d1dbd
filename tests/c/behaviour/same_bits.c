/* Every built-in operation on every type gives the right value, and the same bits on every rank and in every
   kind of memory. Floating-point inputs are inexact, so that another order or rounding would show. */
#include <math.h>

#include "../support/job.h"

typedef enum { SIGNED, UNSIGNED, BOOLEAN, REAL, HALF, BRAIN, COMPLEX, REAL_PAIR, INTEGER_PAIR } Family;
typedef enum { SUM, PROD, MIN, MAX, LAND, LOR, LXOR, BAND, BOR, BXOR, MINLOC, MAXLOC } Operation;

typedef struct {
    const char *name;
    MPI_Datatype handle;
    Family family;
    int width, extent; /* bytes of one number, and of an element */
} Type;

/* Integers are kept sign-extended. `other` is an imaginary part or an index. */
typedef struct {
    int64_t integer;
    double real, other;
} Value;

static bool applies(Operation op, Family family) {
    if (family >= REAL_PAIR) return op >= MINLOC;
    if (family == BOOLEAN) return op >= LAND && op <= LXOR;
    return op <= (family == COMPLEX ? PROD : family >= REAL ? MAX : BXOR);
}

static double read_real(Family family, int width, const void *at) {
    if (width > 2) return width == 4 ? *(const float *)at : *(const double *)at;
    int bits = *(const uint16_t *)at, places = family == HALF ? 10 : 7, bias = family == HALF ? 15 : 127;
    double magnitude = ldexp(1 + ldexp(bits % (1 << places), -places), ((bits & 0x7fff) >> places) - bias);
    return bits >> 15 ? -magnitude : magnitude;
}

/* A magnitude from 1/2 to 2, with a random sign and every bit of the fraction in use. */
static void write_real(Family family, int width, void *at, uint64_t random) {
    int places = width == 8 ? 52 : width == 4 ? 23 : family == HALF ? 10 : 7, top = 8 * width - 1;
    uint64_t bias = (UINT64_C(1) << (top - places - 1)) - 1;
    uint64_t bits = (random & 1) << top | (bias - (random >> 1 & 1)) << places | random >> (64 - places);
    memcpy(at, &bits, width);
}

static int64_t narrowed(const Type *type, uint64_t bits) {
    int spare = 64 - 8 * type->width;
    return type->family == UNSIGNED ? (int64_t)(bits << spare >> spare) : (int64_t)(bits << spare) >> spare;
}

static int index_offset(const Type *type) { return type->width < 4 ? 4 : type->width; }

static Value read_value(const Type *type, const char *at) {
    Value value = {0};
    Family f = type->family;
    if (f <= BOOLEAN || f == INTEGER_PAIR) {
        memcpy(&value.integer, at, type->width);
        value.integer = narrowed(type, value.integer);
    } else value.real = read_real(f, type->width, at);
    if (f == COMPLEX) value.other = read_real(f, type->width, at + type->width);
    if (f >= REAL_PAIR) value.other = *(const int *)(at + index_offset(type));
    return value;
}

static uint64_t random_for(int source, size_t index) {
    uint64_t x = (index * 16 + source + 1) * 0x9E3779B97F4A7C15u;
    x = (x ^ x >> 29) * 0xBF58476D1CE4E5B9u;
    return x ^ x >> 32;
}

/* Some integers are zero, for the logical operations, and pairs often tie. */
static void write_element(const Type *type, char *at, int source, size_t index) {
    Family f = type->family;
    uint64_t random = random_for(source, index), few = random_for(random % 3, 0);
    uint64_t integer = f == BOOLEAN        ? random & 1
                       : f == INTEGER_PAIR ? few
                       : random % 4        ? random >> 2 | random << 62
                                           : 0;
    memset(at, 0, type->extent);
    if (f <= BOOLEAN || f == INTEGER_PAIR) memcpy(at, &integer, type->width);
    else write_real(f, type->width, at, f == REAL_PAIR ? few : random);
    if (f == COMPLEX) write_real(f, type->width, at + type->width, random_for(source, ~index));
    if (f >= REAL_PAIR) *(int *)(at + index_offset(type)) = random >> 40;
}

static Value combined(const Type *type, Operation op, Value a, Value b) {
    uint64_t x = a.integer, y = b.integer;
    bool tie = x == y && a.real == b.real;
    bool b_is_less = type->family == UNSIGNED ? y < x : b.integer < a.integer || b.real < a.real;
    switch (op) {
        case SUM: return (Value){narrowed(type, x + y), a.real + b.real, a.other + b.other};
        case PROD:
            return (Value){narrowed(type, x * y), a.real * b.real - a.other * b.other,
                           a.real * b.other + a.other * b.real};
        case LAND: return (Value){.integer = x && y};
        case LOR: return (Value){.integer = x || y};
        case LXOR: return (Value){.integer = !x != !y};
        case BAND: return (Value){.integer = x & y};
        case BOR: return (Value){.integer = x | y};
        case BXOR: return (Value){.integer = x ^ y};
        default:
            if (tie) return b.other < a.other ? b : a;
            return b_is_less == (op == MIN || op == MINLOC) ? b : a;
    }
}

static void check_values(const Type *type, Operation op, const char *result, size_t count) {
    double ulp = type->width == 8       ? 0x1p-52
                 : type->width == 4     ? 0x1p-23
                 : type->family == HALF ? 0x1p-10
                                        : 0x1p-7;
    for (size_t i = 0; i < count; i++) {
        _Alignas(16) char element[16];
        Value wanted = {0}, got = read_value(type, result + i * type->extent);
        for (int source = 0; source < ranks; source++) {
            write_element(type, element, source, i);
            wanted =
                source ? combined(type, op, wanted, read_value(type, element)) : read_value(type, element);
        }
        double scale = op == SUM ? 2.0 * ranks : op == PROD ? fabs(wanted.real) + fabs(wanted.other) : 0;
        if (got.integer != wanted.integer ||
            !(fabs(got.real - wanted.real) + fabs(got.other - wanted.other) <= 2 * ranks * ulp * scale))
            FAIL("operation %d on %zu of %s: element %zu is (%lld, %a, %a), not (%lld, %a, %a)", op, count,
                 type->name, i, (long long)got.integer, got.real, got.other, (long long)wanted.integer,
                 wanted.real, wanted.other);
    }
}

enum { LARGEST = 96 << 10 };
static Memory inputs[KINDS], outputs[KINDS];

static void check_reduction(const Type *type, Operation op, size_t count, int turn) {
    const MPI_Op ops[] = {MPI_SUM,  MPI_PROD, MPI_MIN, MPI_MAX,  MPI_LAND,   MPI_LOR,
                          MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_MINLOC, MPI_MAXLOC};
    static _Alignas(16) char mine[LARGEST], first[LARGEST], result[LARGEST], zeros[LARGEST];
    size_t size = count * type->extent;
    for (size_t i = 0; i < count; i++) write_element(type, mine + i * type->extent, rank, i);
    /* Host and device memory always; then one of the others, and then ranks that disagree. */
    Kind kinds[] = {HOST, DEVICE, (Kind[]){PINNED, POOL, VIRTUAL, VIRTUAL_PRIVATE, MANAGED}[turn % 5],
                    (turn + 2 * rank) % KINDS};
    for (size_t k = 0; k < (gpu_context ? LENGTH(kinds) : 1); k++) {
        Memory in = inputs[kinds[k]], out = outputs[kinds[k]];
        memory_write(in, 0, mine, size);
        memory_write(out, 0, zeros, size);
        MPI_Allreduce(in.at, out.at, count, type->handle, ops[op], WORLD);
        memory_read(out, 0, result, size);
        if (k == 0) {
            check_values(type, op, result, count);
            memcpy(first, result, size);
            MPI_Bcast(first, size, MPI_BYTE, 0, WORLD);
        }
        if (memcmp(first, result, size))
            FAIL("operation %d on %zu of %s: %s memory gave other bits than host memory on rank 0", op, count,
                 type->name, KIND_NAMES[kinds[k]]);
    }
}

int main(int argc, char **argv) {
#define TYPE(handle, family, width, extent)    \
    {                                          \
        #handle, handle, family, width, extent \
    }
    const Type types[] = {
        TYPE(MPI_INT8_T, SIGNED, 1, 1),
        TYPE(MPI_UINT8_T, UNSIGNED, 1, 1),
        TYPE(MPI_INT16_T, SIGNED, 2, 2),
        TYPE(MPI_UINT16_T, UNSIGNED, 2, 2),
        TYPE(MPI_INT32_T, SIGNED, 4, 4),
        TYPE(MPI_UINT32_T, UNSIGNED, 4, 4),
        TYPE(MPI_INT64_T, SIGNED, 8, 8),
        TYPE(MPI_UINT64_T, UNSIGNED, 8, 8),
        TYPE(MPI_C_BOOL, BOOLEAN, 1, 1),
        TYPE(MPI_FLOAT, REAL, 4, 4),
        TYPE(MPI_DOUBLE, REAL, 8, 8),
        TYPE(MPI_C_FLOAT_COMPLEX, COMPLEX, 4, 8),
        TYPE(MPI_C_DOUBLE_COMPLEX, COMPLEX, 8, 16),
        TYPE(MPI_FLOAT_INT, REAL_PAIR, 4, 8),
        TYPE(MPI_DOUBLE_INT, REAL_PAIR, 8, 16),
        TYPE(MPI_SHORT_INT, INTEGER_PAIR, 2, 8),
        TYPE(MPI_2INT, INTEGER_PAIR, 4, 8),
        TYPE(MPI_LONG_INT, INTEGER_PAIR, 8, 16),
        TYPE(MPIX_C_FLOAT16, HALF, 2, 2),
        TYPE(MPIX_BFLOAT16, BRAIN, 2, 2),
    };
    bool host_only = argc > 1 && !strcmp(argv[1], "host");
    if (!host_only) gpu_start();
    job_start(MPI_THREAD_SINGLE);
    for (Kind kind = 0; kind < (host_only ? 1 : KINDS); kind++)
        inputs[kind] = memory_new(kind, LARGEST), outputs[kind] = memory_new(kind, LARGEST);
    int turn = 0;
    for (const Type *type = types; type < types + LENGTH(types); type++)
        for (Operation op = SUM; op <= MAXLOC; op++) {
            if (!applies(op, type->family)) continue;
            check_reduction(type, op, 37, turn++);
            check_reduction(type, op, LARGEST / type->extent - 3, turn++);
        }
    return MPI_Finalize();
}
