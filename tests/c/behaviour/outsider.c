/* Another user's process gets nothing from a job: not from its sockets, not with its port's name, and not through the
   kernel. Rank 0 starts that process, and names only its own job's sockets to it. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "../support/job.h"

enum { NOBODY = 65534, MOST_DESCRIPTORS = 256 };

/* Runs a check in a child that is that user. */
static void as_user(uid_t user, void (*check)(pid_t, bool)) {
    pid_t owner = getpid(), child = fork();
    int status;
    if (child == 0) {
        if (setgid(user) || setuid(user)) _exit(2);
        check(owner, user == 0);
        _exit(0);
    }
    waitpid(child, &status, 0);
    CHECK_EQ(status, 0);
}

#define REQUIRE(condition) \
    if (!(condition)) fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(1)

static int secret = 42;

static void read_memory(pid_t owner, bool is_allowed) {
    char path[64];
    int copy, segments = 0;
    struct iovec local = {&copy, sizeof copy}, remote = {&secret, sizeof secret};
    if (!is_allowed) REQUIRE(process_vm_readv(owner, &local, 1, &remote, 1, 0) < 0);
    for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++) {
        /* Only shared memory has seals. */
        if (fcntl(descriptor, F_GET_SEALS) < 0) continue;
        sprintf(path, "/proc/%d/fd/%d", owner, descriptor);
        REQUIRE((close(open(path, O_RDONLY)) == 0) == is_allowed);
        segments++;
    }
    REQUIRE(segments > 0);
}

/* Each of the owner's listening sockets, which a child inherits, hangs up without a word. */
static void visit_sockets(pid_t owner, bool is_allowed) {
    char answer[64] = "";
    int visited = 0, answered = 0;
    (void)owner;
    for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++) {
        struct sockaddr_un address;
        socklen_t length = sizeof address;
        int listens = 0;
        getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        if (!listens || getsockname(descriptor, (struct sockaddr *)&address, &length) || address.sun_family != AF_UNIX) continue;
        int visitor = socket(AF_UNIX, SOCK_STREAM, 0);
        REQUIRE(connect(visitor, (struct sockaddr *)&address, length) == 0);
        shutdown(visitor, SHUT_WR);
        answered += read(visitor, answer, sizeof answer) > 0;
        visited++;
        close(visitor);
    }
    /* The rank's door, its desk, and the published name. Without a token the door stays shut to anybody. */
    REQUIRE(visited >= 3 && (is_allowed ? answered == visited - 1 : answered == 0));
}

/* `outsider connect PORT` is a job of its own, which takes the other user's id once it has been loaded. */
static int try_to_join(const char *port) {
    MPI_Comm others;
    char found[MPI_MAX_PORT_NAME];
    CHECK(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    job_start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &others), MPI_ERR_PORT, "another user");
    CHECK_ERROR(MPI_Lookup_name(port, MPI_INFO_NULL, found), MPI_ERR_NAME, "MPI_Lookup_name");
    return MPI_Finalize();
}

int main(int argc, char **argv) {
    char port[MPI_MAX_PORT_NAME], command[2 * MPI_MAX_PORT_NAME];
    if (argc > 2) return try_to_join(argv[2]);
    job_start(MPI_THREAD_SINGLE);
    pass_pattern_on(HOST, 1 << 20, 1);
    if (rank == 0) {
        sprintf(command, "outsider-%d", getpid());
        MPI_Publish_name(command, MPI_INFO_NULL, "a secret");
        as_user(0, read_memory), as_user(NOBODY, read_memory);
        as_user(0, visit_sockets), as_user(NOBODY, visit_sockets);
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name(port, MPI_INFO_NULL, port);
        sprintf(command, "env -u PMI_FD -u PMI_RANK -u PMI_SIZE /proc/%d/exe connect '%s'", getpid(), port);
        CHECK_EQ(system(command), 0);
    }
    pass_pattern_on(HOST, 1 << 20, 2);
    return MPI_Finalize();
}
