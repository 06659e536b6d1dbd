/* Jobs that meet: GPU buffers between them, what one's death does to another, and a server without end. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <sys/wait.h>

#include "../support/job.h"

static char self[PATH_MAX];

/* The intercommunicator to some new processes that run the same scenario, or in those to their parents. */
static MPI_Comm spawn_or_parent(int count, bool *is_child) {
    MPI_Comm inter;
    MPI_Comm_get_parent(&inter);
    *is_child = inter != MPI_COMM_NULL;
    /* The word before the scenario's words is its name. */
    if (!*is_child)
        MPI_Comm_spawn(self, scenario_words - 1, count, MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
    return inter;
}

/* Every rank of both jobs has the same rank in its own, and the same numbers for its exports. */
static void gpu_buffers(void) {
    bool is_child;
    gpu_start();
    job_start(MPI_THREAD_SINGLE);
    MPI_Comm inter = spawn_or_parent(ranks, &is_child), all;
    MPI_Intercomm_merge(inter, is_child, &all);
    for (Kind kind = 0; kind < KINDS; kind++)
        for (size_t i = 0; i < LENGTH(MESSAGE_SIZES); i++) {
            size_t size = MESSAGE_SIZES[i];
            Memory out = memory_new(kind, size), in = memory_new(kind, size);
            pattern_write(out, 100 * is_child + rank);
            pass_on(out, in);
            MPI_Sendrecv(out.at, size, MPI_BYTE, rank, 0, in.at, size, MPI_BYTE, rank, 0, inter,
                         MPI_STATUS_IGNORE);
            CHECK_PATTERN(in, 100 * !is_child + rank);

            uint32_t last, seeds = ranks * (100 + ranks - 1);
            MPI_Allreduce(out.at, in.at, size / 4, MPI_UINT32_T, MPI_SUM, all);
            memory_read(in, size - 4, &last, 4);
            CHECK_EQ(last, (uint32_t)(2 * ranks * pattern_word(size / 4 - 1, 0) + seeds));

            MPI_Win window;
            int opposite = is_child ? rank : ranks + rank;
            MPI_Win_create(in.at, size, 1, MPI_INFO_NULL, all, &window);
            MPI_Win_fence(0, window);
            MPI_Put(out.at, size, MPI_BYTE, opposite, 0, size, MPI_BYTE, window);
            MPI_Win_fence(0, window);
            CHECK_PATTERN(in, 100 * !is_child + rank);
            MPI_Barrier(all);
            MPI_Win_lock(MPI_LOCK_SHARED, opposite, 0, window);
            pattern_write(out, 0);
            MPI_Get(out.at, size, MPI_BYTE, opposite, 0, size, MPI_BYTE, window);
            MPI_Win_unlock(opposite, window);
            CHECK_PATTERN(out, 100 * is_child + rank);
            MPI_Win_free(&window);
            memory_free(out);
            memory_free(in);
        }
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&inter);
    MPI_Finalize();
}

static MPI_Comm begin_session(MPI_Session *session) {
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session);
    MPI_Group_from_session_pset(*session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    MPI_Comm_rank(comm, &rank);
    return comm;
}

/* Rank 0 releases all that Weft holds on the GPU after each session. Rank 1 keeps its own to the end, and
   with them its mappings of rank 0's memory. */
static void gpu_sessions(void) {
    MPI_Session sessions[3];
    gpu_start();
    for (size_t i = 0; i < LENGTH(sessions); i++) {
        MPI_Comm comm = begin_session(&sessions[i]);
        Memory out = memory_new(DEVICE, 1 << 20), in = memory_new(DEVICE, 1 << 20);
        pattern_write(out, 10 * i + rank);
        MPI_Sendrecv(out.at, out.size, MPI_BYTE, !rank, 0, in.at, in.size, MPI_BYTE, !rank, 0, comm,
                     MPI_STATUS_IGNORE);
        CHECK_PATTERN(in, 10 * i + !rank);
        MPI_Comm_free(&comm);
        if (rank == 0) MPI_Session_finalize(&sessions[i]);
    }
    for (size_t i = 0; rank == 1 && i < LENGTH(sessions); i++) MPI_Session_finalize(&sessions[i]);
}

/* Rank 1 has exited when rank 2 first has something to tell it. */
static void leaves_early(void) {
    MPI_Session session;
    MPI_Comm comm = begin_session(&session);
    int process = getpid();
    if (rank == 1) MPI_Send(&process, 1, MPI_INT, 2, 0, comm);
    if (rank == 2) {
        MPI_Recv(&process, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
        while (!kill(process, 0)) usleep(1000);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, comm);
    }
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

static void child_dies(void) {
    bool is_child;
    job_start(MPI_THREAD_SINGLE);
    MPI_Comm inter = spawn_or_parent(2, &is_child);
    MPI_Barrier(inter);
    if (is_child && rank == 1) raise(SIGKILL);
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
}

static void child_fails_late(void) {
    bool is_child;
    job_start(MPI_THREAD_SINGLE);
    MPI_Comm inter = spawn_or_parent(1, &is_child);
    MPI_Comm_disconnect(&inter);
    /* Longer than the launcher lets ranks live after a failure that ends the job. */
    if (!is_child) sleep(2), puts("the parent goes on");
    MPI_Finalize();
    exit(is_child ? 7 : 0);
}

/* A process with no launcher, which knows nothing but the service's name. */
static pid_t start_client(const char *service, const char *ending) {
    pid_t process = fork();
    if (!process) execl(self, self, "client", service, ending, (char *)NULL), _exit(127);
    return process;
}

static void client(void) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    int value;
    job_start(MPI_THREAD_SINGLE);
    MPI_Lookup_name(scenario_words[0], MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &inter);
    MPI_Recv(&value, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
    if (has_word("connected")) raise(SIGKILL);
    MPI_Send(&value, 1, MPI_INT, 0, 0, inter);
    MPI_Comm_disconnect(&inter);
    if (has_word("disconnected")) raise(SIGKILL);
    MPI_Finalize();
}

static int lines_of_maps_with(const char *word) {
    char line[PATH_MAX + 100];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) count += strstr(line, word) != NULL;
    fclose(maps);
    return count;
}

static int open_files(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

/* `server COUNT ENDING` serves clients one after another, and must not grow. */
static void server(void) {
    char port[MPI_MAX_PORT_NAME];
    int files = 0, segments = 0;
    job_start(MPI_THREAD_SINGLE);
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name(port, MPI_INFO_NULL, port);
    for (int i = 0, echo; i < atoi(scenario_words[0]); i++) {
        MPI_Comm inter;
        pid_t process = start_client(port, scenario_words[1]);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &inter);
        MPI_Sendrecv(&i, 1, MPI_INT, 0, 0, &echo, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
        CHECK_EQ(echo, i);
        MPI_Comm_disconnect(&inter);
        int status;
        CHECK(waitpid(process, &status, 0) == process && (status == 0) == has_word("orderly"));
        if (i == 0) files = open_files(), segments = lines_of_maps_with("memfd:weft");
    }
    CHECK(segments > 0 && lines_of_maps_with("memfd:weft") <= segments + 2 && open_files() <= files + 2);
    /* Longer than a connected process's death would take to end this one. */
    if (has_word("disconnected")) sleep(4);
    MPI_Finalize();
}

/* Prints what the launcher's options have set. */
static void settings(void) {
    char kinds[256];
    int length = sizeof kinds, found, *universe;
    MPI_Info info;
    /* With no MPI_Init yet, only the initial handler lets this return. */
    CHECK(MPI_Barrier(WORLD) != MPI_SUCCESS);
    job_start(MPI_THREAD_SINGLE);
    CHECK(MPI_Send(NULL, 0, MPI_INT, ranks, 0, WORLD) != MPI_SUCCESS);
    MPI_Comm_get_info(WORLD, &info);
    MPI_Info_get_string(info, "mpi_memory_alloc_kinds", &length, kinds, &found);
    MPI_Comm_get_attr(WORLD, MPI_UNIVERSE_SIZE, &universe, &found);
    printf("kinds %s; universe %d\n", kinds, *universe);
    MPI_Finalize();
}

/* Runs `settings` under the launcher that comes with the library. */
static void launch_settings(void) {
    Dl_info library;
    char launcher[PATH_MAX];
    CHECK(dladdr(dlsym(RTLD_DEFAULT, "PMPI_Init"), &library));
    snprintf(launcher, sizeof launcher, "%.*s/../bin/mpiexec",
             (int)(strrchr(library.dli_fname, '/') - library.dli_fname), library.dli_fname);
    execl(launcher, launcher, "-usize", "77", "-initial-errhandler", "MPI_ERRORS_RETURN",
          "-memory-alloc-kinds", "cuda:managed,rocm,system", self, "settings", (char *)NULL);
    FAIL("cannot run %s", launcher);
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {
        {"gpu-buffers", gpu_buffers},
        {"gpu-sessions", gpu_sessions},
        {"leaves-early", leaves_early},
        {"child-dies", child_dies},
        {"child-fails-late", child_fails_late},
        {"server", server},
        {"client", client},
        {"settings", settings},
        {"launch-settings", launch_settings},
    };
    (void)argc;
    CHECK(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    find_scenario(argv, scenarios, LENGTH(scenarios))->run();
}
