/* deny CALL,... COMMAND...: runs a command under a seccomp filter that refuses those system calls. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALL(name) \
    { #name, SYS_##name }
static const struct {
    const char *name;
    int number;
} CALLS[] = {CALL(process_vm_readv), CALL(process_vm_writev), CALL(pidfd_open),        CALL(pidfd_getfd),
             CALL(membarrier),       CALL(memfd_create),      CALL(sched_setaffinity), CALL(ptrace)};

static int deny(const char *name) {
    for (size_t i = 0; i < sizeof CALLS / sizeof *CALLS; i++) {
        struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CALLS[i].number, 0, 1),
                                       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
        if (!strcmp(name, CALLS[i].name)) return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter});
    }
    return errno = ENOSYS, -1;
}

int main(int argc, char **argv) {
    if (argc < 3 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) return 2;
    for (char *name = strtok(argv[1], ","); name; name = strtok(NULL, ","))
        if (deny(name)) return perror(name), 2;
    execvp(argv[2], argv + 2);
    return perror(argv[2]), 2;
}
