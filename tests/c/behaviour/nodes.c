/* Nodes that are network namespaces of the test's own, and ranks that are lost or do not fit.
   A namespace has no name, so it ends with its last process. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>

#include "../support/job.h"

static char **arguments;

static void shell(const char *format, ...) {
    char command[512];
    va_list list;
    va_start(list, format);
    vsnprintf(command, sizeof command, format, list);
    va_end(list);
    if (system(command)) FAIL("`%s` failed; it needs iproute2", command);
}

static int launch_rank(void) { return atoi(getenv("PMI_RANK")); }

static int founder_of(int node) {
    char name[16], pid[16] = "";
    snprintf(name, sizeof name, "node-%d", node);
    while (readlink(name, pid, sizeof pid - 1) < 0) usleep(1000);
    return atoi(pid);
}

/* Moves this process to node 0 or 1. A wire joins the two, whose end on node N is 10.77.0.(N + 1). */
static void move_to(int node, bool founds) {
    char path[64];
    setenv("FI_TCP_IFACE", "wire", 1), setenv("FI_NET_IFACE", "wire", 1);
    if (!founds) {
        snprintf(path, sizeof path, "/proc/%d/ns/net", founder_of(node));
        CHECK(setns(open(path, O_RDONLY | O_CLOEXEC), CLONE_NEWNET) == 0);
    } else {
        CHECK(unshare(CLONE_NEWNET) == 0);
        shell("ip link set lo up");
        if (node == 0) shell("ip link add wire type veth peer name other-end");
        else shell("nsenter -t %d -n ip link set other-end netns %d && ip link set other-end name wire", founder_of(0), getpid());
        shell("ip address add 10.77.0.%d/24 dev wire && ip link set wire up && ln -s %d node-%d", node + 1, getpid(), node);
    }
    founder_of(1);
    shell("until ip link show wire | grep -q 'state UP'; do sleep 0.01; done");
}

/* Ranks take turns, so that no node's are consecutive. */
static void start_on_two_nodes(void) {
    move_to(launch_rank() % 2, launch_rank() < 2);
    if (has_word("deaf") && launch_rank() == 1) shell("ip route add blackhole 10.77.0.1/32");
    job_start(MPI_THREAD_SINGLE);
}

static void sum(int count) {
    static int ones[1 << 18], total[1 << 18];
    for (int i = 0; i < count; i++) ones[i] = 1;
    MPI_Allreduce(ones, total, count, MPI_INT, MPI_SUM, WORLD);
    CHECK(total[0] == ranks && total[count - 1] == ranks);
}

/* No setting says that there are two nodes. */
static void are_found(void) {
    MPI_Comm node;
    int first;
    start_on_two_nodes();
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Allreduce(&rank, &first, 1, MPI_INT, MPI_MIN, node);
    CHECK_EQ(first, rank % 2);
    pass_pattern_on(HOST, 1 << 20, 0);
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == 3) MPI_Publish_name("oracle", MPI_INFO_NULL, "behind the door");
    sum(1);
    CHECK(MPI_Lookup_name("oracle", MPI_INFO_NULL, port) == MPI_SUCCESS && !strcmp(port, "behind the door"));
    CHECK(MPI_Lookup_name("nobody", MPI_INFO_NULL, port) != MPI_SUCCESS);
    sum(1);
    MPI_Finalize();
}

/* The job reduces for ever, and rank 1 does to its node what a word says. The launcher sees only a kill. */
static void loses_one(void) {
    start_on_two_nodes();
    for (int round = 0;; round++) {
        sum(has_word("long") ? 1 << 18 : 1);
        if (rank != 1 || round != 10) continue;
        if (has_word("unplugged")) shell("(sleep 0.1; ip link set wire down) &");
        if (has_word("silenced")) shell("(sleep 0.1; ip neighbour replace 10.77.0.1 lladdr 02:00:00:00:00:01 dev wire) &");
        if (has_word("stopped")) raise(SIGSTOP);
        if (has_word("killed")) shell("(sleep 0.1; kill -9 %d) &", getpid());
    }
}

/* One message takes longer than the timeout. */
static void slow_wire(void) {
    start_on_two_nodes();
    Memory memory = memory_new(HOST, 128 << 20);
    if (rank == 0) {
        pattern_write(memory, 1);
        /* Unlike `ip`, `tc` is only in sbin, which not every PATH has. */
        shell("PATH=$PATH:/usr/sbin:/sbin tc qdisc add dev wire root tbf rate 200mbit burst 256kb latency 50ms");
        MPI_Send(memory.at, memory.size, MPI_BYTE, 1, 0, WORLD);
    } else {
        MPI_Recv(memory.at, memory.size, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_PATTERN(memory, 1);
    }
    MPI_Finalize();
}

/* Rank 0 waits for a rank on the other node, while its neighbour asks what the job does. */
static void status(void) {
    start_on_two_nodes();
    if (rank == 2) shell("sleep 0.3; \"${LD_LIBRARY_PATH%%%%:*}/../bin/weft\" status %d", getpid());
    if (rank == 2) MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
    if (rank < 2) MPI_Recv(NULL, 0, MPI_BYTE, next, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
    MPI_Finalize();
}

/* Two jobs that each have a node to themselves. */
static void spawns_elsewhere(void) {
    const bool is_child = has_word("child");
    MPI_Comm other, both;
    int own, all, total;
    /* The children's node must exist before the parents' wire is up. */
    if (is_child) move_to(1, false);
    else if (launch_rank() == 1 && !fork()) move_to(1, true), sleep(60), _exit(0);
    if (!is_child) move_to(0, launch_rank() == 0);
    job_start(MPI_THREAD_SINGLE);
    if (is_child) MPI_Comm_get_parent(&other);
    else MPI_Comm_spawn(arguments[0], (char *[]){arguments[1], "child", NULL}, 2, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(other, is_child, &both);
    MPI_Comm_rank(both, &own), MPI_Comm_size(both, &all);
    Memory out = memory_new(HOST, 1 << 20), in = memory_new(HOST, 1 << 20);
    pattern_write(out, own);
    MPI_Sendrecv(out.at, out.size, MPI_BYTE, own ^ 2, 0, in.at, in.size, MPI_BYTE, own ^ 2, 0, both, MPI_STATUS_IGNORE);
    CHECK_PATTERN(in, own ^ 2);
    MPI_Allreduce(&own, &total, 1, MPI_INT, MPI_SUM, both);
    CHECK(all == 4 && total == 6);
    if (own == 0) kill(founder_of(1), SIGKILL);
    MPI_Comm_free(&both);
    MPI_Comm_disconnect(&other);
    MPI_Finalize();
}

/* Rank 0 publishes what a later release would, and waits to be ended. */
static void other_version(void) {
    if (launch_rank() > 0) return job_start(MPI_THREAD_SINGLE);
    FILE *launcher = fdopen(atoi(getenv("PMI_FD")), "r");
    char line[512];
    dprintf(fileno(launcher), "cmd=init pmi_version=1 pmi_subversion=1\n");
    CHECK(fgets(line, sizeof line, launcher));
    dprintf(fileno(launcher), "cmd=get_my_kvsname\n");
    CHECK(fgets(line, sizeof line, launcher));
    dprintf(fileno(launcher), "cmd=put %s key=weft-job value=99.0.0/new\n", strtok(strstr(line, "kvsname="), " \n"));
    CHECK(fgets(line, sizeof line, launcher));
    dprintf(fileno(launcher), "cmd=barrier_in\n");
    sleep(60);
}

static void other_provider(void) {
    setenv("FI_PROVIDER", launch_rank() ? "udp;ofi_rxd" : "tcp;ofi_rxm", 1);
    setenv("FI_UDP_IFACE", "lo", 1);
    job_start(MPI_THREAD_SINGLE);
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"are-found", are_found},
                                  {"slow-wire", slow_wire},
                                  {"status", status},
                                  {"loses-one", loses_one},
                                  {"spawns-elsewhere", spawns_elsewhere},
                                  {"other-version", other_version},
                                  {"other-provider", other_provider}};
    (void)argc;
    arguments = argv;
    find_scenario(argv, scenarios, LENGTH(scenarios))->run();
}
