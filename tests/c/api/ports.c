// ranks: 2 4
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common.h"

static char port[MPI_MAX_PORT_NAME];
static MPI_Comm half;

static void check_and_disconnect(MPI_Comm inter, int others) {
    int one = 1, sum;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, inter);
    CHECK_EQ(sum, others);
    MPI_Comm_disconnect(&inter);
}

static void open_port(void) {
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Comm_set_errhandler(half, MPI_ERRORS_RETURN);
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
}

static void give_up(void) {
    MPI_Comm inter;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "timeout", "0.05");
    CHECK_EQ(class_of(MPI_Comm_connect(port, info, 0, half, &inter)), MPI_ERR_PORT);
    MPI_Info_set(info, "timeout", "soon");
    CHECK_EQ(class_of(MPI_Comm_connect(port, info, 0, half, &inter)), MPI_ERR_INFO_VALUE);
    MPI_Info_free(&info);
}

/* Those that gave up are passed over. */
static void connect_twice(void) {
    for (int i = 0; i < 2; i++) {
        MPI_Comm inter;
        const char *name = rank < 2 ? port : NULL;
        CHECK_EQ((rank % 2 ? MPI_Comm_connect : MPI_Comm_accept)(name, MPI_INFO_NULL, 0, half, &inter),
                 MPI_SUCCESS);
        check_and_disconnect(inter, size / 2);
    }
}

static void names(void) {
    char found[MPI_MAX_PORT_NAME];
    /* The port's name is one that no other job uses. */
    if (rank == 0) CHECK_EQ(MPI_Publish_name(port, MPI_INFO_NULL, port), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    CHECK(MPI_Lookup_name(port, MPI_INFO_NULL, found) == MPI_SUCCESS && !strcmp(found, port));
    CHECK_EQ(class_of(MPI_Publish_name(port, MPI_INFO_NULL, "other")), MPI_ERR_SERVICE);
    CHECK_EQ(class_of(MPI_Unpublish_name(port, MPI_INFO_NULL, "other")), MPI_ERR_SERVICE);
    MPI_Barrier(WORLD);
    if (rank == 0) CHECK_EQ(MPI_Unpublish_name(port, MPI_INFO_NULL, port), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    CHECK_EQ(class_of(MPI_Lookup_name(port, MPI_INFO_NULL, found)), MPI_ERR_NAME);

    static char endless[100000];
    memset(endless, 'x', sizeof endless - 1);
    CHECK_ERROR(MPI_Publish_name(endless, MPI_INFO_NULL, port), MPI_ERR_SERVICE, "4096");
    CHECK_ERROR(MPI_Lookup_name(endless, MPI_INFO_NULL, found), MPI_ERR_NAME, "4096");
}

static void closed_port(void) {
    MPI_Comm inter;
    if (rank == 0) CHECK_EQ(MPI_Close_port(port), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    CHECK_EQ(class_of(MPI_Close_port(port)), MPI_ERR_PORT);
    CHECK_EQ(class_of(MPI_Comm_accept(port, MPI_INFO_NULL, 0, half, &inter)), MPI_ERR_PORT);
    CHECK_EQ(class_of(MPI_Comm_connect(port, MPI_INFO_NULL, 0, half, &inter)), MPI_ERR_PORT);
    CHECK_EQ(class_of(MPI_Comm_connect("nonsense", MPI_INFO_NULL, 0, half, &inter)), MPI_ERR_PORT);
    MPI_Comm_free(&half);
}

/* The socket is left as it was found. */
static void join(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int own = socket(AF_UNIX, SOCK_STREAM, 0), line = own;
    MPI_Comm inter;
    CHECK_EQ(class_of(MPI_Comm_join(own, &inter)), MPI_ERR_ARG);
    CHECK_EQ(class_of(MPI_Comm_join(-1, &inter)), MPI_ERR_ARG);
    memcpy(address.sun_path + 1, port, sizeof address.sun_path - 1);
    if (rank == 0) CHECK(!bind(own, (void *)&address, sizeof address) && !listen(own, 1));
    MPI_Barrier(WORLD);
    if (rank > 1) return;
    if (rank == 0) line = accept(own, NULL, NULL);
    else CHECK(!connect(own, (void *)&address, sizeof address));
    CHECK_EQ(MPI_Comm_join(line, &inter), MPI_SUCCESS);
    int theirs;
    CHECK(write(line, &rank, sizeof rank) == sizeof rank &&
          read(line, &theirs, sizeof theirs) == sizeof theirs);
    CHECK_EQ(theirs, !rank);
    check_and_disconnect(inter, 1);
}

MAIN(open_port, give_up, connect_twice, names, closed_port, join)
