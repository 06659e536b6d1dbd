/* Fails system calls. A seccomp filter hands each to a thread that was started before the filter, and so has none. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "faults.h"

enum { NUMBERS = 512 };

/* These cannot fail, or the C library ends the process if they do. */
static const int SPARED[] = {SYS_exit, SYS_exit_group, SYS_futex, SYS_rt_sigreturn, SYS_rt_sigprocmask, SYS_rt_sigaction,
                             SYS_munmap, SYS_close, SYS_gettid, SYS_getpid, SYS_getppid, SYS_getuid, SYS_geteuid,
                             SYS_sched_yield, SYS_clock_gettime, SYS_clock_nanosleep, SYS_set_robust_list, SYS_rseq,
                             SYS_uname, SYS_sysinfo, SYS_prlimit64, SYS_brk, SYS_restart_syscall};

/* Any other call goes by its number, and fails with ENOMEM. */
#define CALL(name, ...) [SYS_##name] = {#name, __VA_ARGS__}
static struct {
    const char *name;
    int error;
    bool is_interruptible;
    atomic_long count;
} calls[NUMBERS] = {
    CALL(accept4, EMFILE, true),   CALL(bind, EACCES),
    CALL(clone, EAGAIN),           CALL(clone3, EAGAIN),
    CALL(connect, ENOMEM, true),   CALL(eventfd2, EMFILE),
    CALL(fallocate, ENOSPC, true), CALL(fcntl, EMFILE),
    CALL(fdatasync, EIO, true),    CALL(fstat, ENOMEM),
    CALL(fsync, EIO, true),        CALL(ftruncate, ENOSPC, true),
    CALL(getrandom, ENOSYS, true), CALL(getsockopt, ENOMEM),
    CALL(getpeername, ENOBUFS), CALL(ioctl, ENOMEM), CALL(lseek, ESPIPE), CALL(listen, ENOMEM),          CALL(madvise, ENOMEM),
    CALL(memfd_create, EMFILE),    CALL(mmap, ENOMEM),
    CALL(mprotect, ENOMEM),        CALL(newfstatat, ENOMEM),
    CALL(openat, EMFILE, true),    CALL(pidfd_open, ENOSYS),
    CALL(ppoll, ENOMEM, true),     CALL(prctl, EINVAL),
    CALL(pread64, EIO, true),      CALL(process_vm_readv, EPERM),
    CALL(process_vm_writev, EPERM), CALL(pwrite64, ENOSPC, true),
    CALL(read, EIO, true),         CALL(recvfrom, ENOMEM, true),
    CALL(recvmsg, ENOMEM, true),   CALL(sched_getaffinity, EPERM),
    CALL(sendmsg, ENOBUFS, true),  CALL(sendto, ENOBUFS, true),
    CALL(setsockopt, ENOMEM),      CALL(shutdown, ENOMEM),
    CALL(socket, EMFILE),          CALL(statx, ENOMEM),
    CALL(unlink, EROFS),           CALL(write, EIO, true),
};

static atomic_int listener = -1;
static int victim = -1, victims_error;
static long first;
static bool lasts;

static bool must_fail(const struct seccomp_data *call) {
    if (call->nr >= NUMBERS || (call->nr == SYS_write && call->args[0] <= STDERR_FILENO)) return false;
    long count = ++calls[call->nr].count;
    if (call->nr == victim && count == first) CHECK_EQ(write(STDERR_FILENO, "injected\n", 9), 9);
    return call->nr == victim && (lasts ? count >= first : count == first);
}

/* It allocates nothing, since the caller may hold the allocator's lock. */
static void *answer(void *unused) {
    while (listener < 0) usleep(50);
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call)) continue;
        struct seccomp_notif_resp reply = {.id = call.id};
        if (must_fail(&call.data)) reply.error = -victims_error;
        else reply.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    }
    return unused;
}

static int number_of(const char *name) {
    for (int number = 0; number < NUMBERS; number++)
        if (calls[number].name && !strcmp(calls[number].name, name)) return number;
    return *name ? atoi(name) : -1;
}

void fail_system_call(const char *name, long nth, bool ever_after, int error) {
    victim = number_of(name), first = nth, lasts = ever_after;
    victims_error = error ? error : victim >= 0 && calls[victim].error ? calls[victim].error : ENOMEM;

    struct sock_filter filter[LENGTH(SPARED) + 3] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    for (size_t i = 0; i < LENGTH(SPARED); i++)
        filter[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SPARED[i], LENGTH(SPARED) - i, 0);
    filter[LENGTH(SPARED) + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
    filter[LENGTH(SPARED) + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, answer, NULL), 0);
    CHECK_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                       &(struct sock_fprog){LENGTH(filter), filter});
    if (listener < 0) FAIL("this kernel hands no system calls to a listener: %m");
}

void print_system_calls(bool interruptible) {
    for (int number = 0; number < NUMBERS; number++) {
        if (!calls[number].count || (interruptible && !calls[number].is_interruptible)) continue;
        if (calls[number].name) printf("call %s %ld\n", calls[number].name, calls[number].count);
        else printf("call %d %ld\n", number, calls[number].count);
    }
}
