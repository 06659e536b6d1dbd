/* Assertions for MPI test programs. A failed one says where and why, then ends the whole job. */
#ifndef WEFT_TESTS_CHECK_H
#define WEFT_TESTS_CHECK_H

#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noreturn, format(printf, 3, 4))) static inline void check_failed(const char *file, int line,
                                                                                const char *format, ...) {
    int started = 0, ended = 0, rank = -1;
    char why[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (started && !ended) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    fprintf(stderr, "%s:%d: rank %d failed: %s\n", file, line, rank, why);
    if (started && !ended) MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

#define FAIL(...) check_failed(__FILE__, __LINE__, __VA_ARGS__)

#define CHECK(condition)                          \
    do {                                          \
        if (!(condition)) FAIL("%s", #condition); \
    } while (0)

#define CHECK_EQ(a, b)                                                                    \
    do {                                                                                  \
        long long check_a = (long long)(a), check_b = (long long)(b);                     \
        if (check_a != check_b) FAIL("%s is %lld, %s is %lld", #a, check_a, #b, check_b); \
    } while (0)

static inline int class_of(int error) {
    int found;
    MPI_Error_class(error, &found);
    return found;
}

static inline void check_error(const char *file, int line, int error, int wanted, const char *words) {
    char text[MPI_MAX_ERROR_STRING];
    int found = class_of(error), length;
    MPI_Error_string(error, text, &length);
    if (found != wanted || !strstr(text, words))
        check_failed(file, line, "wanted class %d and \"%s\", got %d: %s", wanted, words, found, text);
}

/* The code is of that class, and its text has those words. */
#define CHECK_ERROR(error, wanted, words) check_error(__FILE__, __LINE__, error, wanted, words)

#endif
