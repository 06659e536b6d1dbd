/* What the file tests share. They stand between the library and the system calls that move data. */
#ifndef WEFT_TESTS_API_FILES_H
#define WEFT_TESTS_API_FILES_H

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

static atomic_long calls, bytes_written;
/* Writes wait while `held` is set, fail with `refusal` if that is, and take at most `longest` bytes. */
static atomic_int held, refusal, longest = 1 << 30;

ssize_t pwrite64(int descriptor, const void *from, size_t length, off_t offset) {
    while (held) usleep(100);
    if (refusal) return errno = refusal, -1;
    ssize_t done = syscall(SYS_pwrite64, descriptor, from, length < (size_t)longest ? length : (size_t)longest, offset);
    calls++;
    bytes_written += done;
    return done;
}

ssize_t pread64(int descriptor, void *into, size_t length, off_t offset) {
    calls++;
    return syscall(SYS_pread64, descriptor, into, length, offset);
}

static char path[4096];

static inline void choose_path(void) {
    static int serial;
    const char *folder = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/weft-file-test-%d-%d", folder ? folder : "/tmp", getpid(), serial++);
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, WORLD);
}

static inline MPI_File reopen(int mode) {
    MPI_File file;
    CHECK_EQ(MPI_File_open(WORLD, path, mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

static inline MPI_File open_new(int extra) {
    choose_path();
    return reopen(MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | extra);
}

static inline void settle(MPI_File file) {
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
}

static inline long size_on_disk(void) {
    struct stat facts;
    CHECK_EQ(stat(path, &facts), 0);
    return facts.st_size;
}

/* The whole file, read without MPI. The caller frees it. */
static inline void *contents(long length) {
    void *bytes = malloc(length + 1);
    int descriptor = open(path, O_RDONLY);
    CHECK_EQ(read(descriptor, bytes, length + 1), length);
    close(descriptor);
    return bytes;
}

/* Views every `period`th etype from a displacement on, in a way that scales with the representation. */
static inline void view_every(MPI_File file, MPI_Offset start, MPI_Datatype etype, int period, const char *datarep) {
    MPI_Datatype filetype;
    MPI_Type_create_subarray(1, &period, (int[]){1}, (int[]){0}, MPI_ORDER_C, etype, &filetype);
    MPI_Type_commit(&filetype);
    CHECK_EQ(MPI_File_set_view(file, start, etype, filetype, datarep, MPI_INFO_NULL), MPI_SUCCESS);
    MPI_Type_free(&filetype);
}

static inline long sum_of(long own) {
    MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_LONG, MPI_SUM, WORLD);
    return own;
}

#define FAILS(class, call) CHECK_EQ(class_of(call), class)

#endif
