/* What the API tests share. */
#ifndef WEFT_TESTS_API_COMMON_H
#define WEFT_TESTS_API_COMMON_H

#include <string.h>

#include "../check.h"

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof(array)[0]))
/* No test runs on more ranks than this. */
#define MOST_RANKS 8

static int rank, size, left, right;

static inline void start(void) {
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    CHECK_EQ(provided, MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(size <= MOST_RANKS);
    left = (rank + size - 1) % size;
    right = (rank + 1) % size;
}

/* Runs each part with none of the last one's messages still in flight, and ends MPI. */
static inline int run_parts(void (*const *parts)(void), int count) {
    for (int i = 0; i < count; i++) {
        parts[i]();
        MPI_Barrier(WORLD);
    }
    return MPI_Finalize();
}

#define MAIN(...)                                    \
    int main(void) {                                 \
        void (*const parts[])(void) = {__VA_ARGS__}; \
        start();                                     \
        return run_parts(parts, LENGTH(parts));      \
    }

static inline int spans_nodes(MPI_Comm comm) {
    MPI_Comm node;
    int all, near;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(comm, &all), MPI_Comm_size(node, &near);
    MPI_Comm_free(&node);
    return near < all;
}

static inline int count_of(const MPI_Status *status, MPI_Datatype type) {
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}

#define CHECK_INTS(actual, ...)                                                             \
    do {                                                                                    \
        const int wanted_[] = {__VA_ARGS__};                                                \
        for (int at = 0; at < LENGTH(wanted_); at++) CHECK_EQ((actual)[at], wanted_[at]);   \
    } while (0)

#endif
