// ranks: 1 3
#include <pthread.h>

#include "common.h"

static MPI_Session begin(MPI_Info info) {
    MPI_Session session;
    CHECK_EQ(MPI_Session_init(info, MPI_ERRORS_RETURN, &session), MPI_SUCCESS);
    return session;
}

static MPI_Comm comm_over(MPI_Session session, const char *set, const char *label) {
    MPI_Group group;
    MPI_Comm comm;
    CHECK_EQ(MPI_Group_from_session_pset(session, set, &group), MPI_SUCCESS);
    MPI_Comm_create_from_group(group, label, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    return comm;
}

static void end(MPI_Session session, MPI_Comm comm) {
    MPI_Comm_free(&comm);
    CHECK_EQ(MPI_Session_finalize(&session), MPI_SUCCESS);
    CHECK(session == MPI_SESSION_NULL);
}

/* A whole session. Its last send is long, and is left to finish by itself. */
static void *cycle(void *label) {
    static _Thread_local int sent[1 << 16], got[1 << 16];
    MPI_Session session = begin(MPI_INFO_NULL);
    MPI_Comm comm = comm_over(session, "mpi://WORLD", label);
    MPI_Request request;
    int own, count;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &count);
    sent[LENGTH(sent) - 1] = own + 1;
    MPI_Isend(sent, LENGTH(sent), MPI_INT, (own + 1) % count, 0, comm, &request);
    MPI_Request_free(&request);
    MPI_Recv(got, LENGTH(got), MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    CHECK_EQ(got[LENGTH(got) - 1] % count, own);
    /* Another session may outlast this one, and the buffer must outlast the send. */
    if (*(char *)label == '&') MPI_Barrier(comm);
    end(session, comm);
    return NULL;
}

static void on_threads(void) {
    pthread_t threads[3];
    char *labels[] = {"&a", "&b", "&c"};
    for (int i = 0; i < LENGTH(threads); i++) pthread_create(&threads[i], NULL, cycle, labels[i]);
    for (int i = 0; i < LENGTH(threads); i++) pthread_join(threads[i], NULL);
}

/* Frees the info. */
static void check_value(MPI_Info info, const char *key, const char *wanted) {
    char value[256] = "(none)";
    int length = sizeof value, found;
    MPI_Info_get_string(info, key, &length, value, &found);
    if (strcmp(value, wanted)) FAIL("%s is %s, not %s", key, value, wanted);
    MPI_Info_free(&info);
}

static MPI_Info info_with(const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

static void process_sets(void) {
    MPI_Session session = begin(MPI_INFO_NULL);
    MPI_Info info;
    MPI_Group group;
    char name[MPI_MAX_PSET_NAME_LEN];
    int count, length = 0;
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
    CHECK_EQ(count, 2);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &length, NULL);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &length, name);
    CHECK(!strcmp(name, "mpi://SELF") && length == 11);
    MPI_Session_get_pset_info(session, name, &info);
    check_value(info, "mpi_size", "1");
    CHECK_EQ(class_of(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 2, &length, name)), MPI_ERR_ARG);
    CHECK_EQ(class_of(MPI_Group_from_session_pset(session, "mpi://NONE", &group)), MPI_ERR_ARG);
    CHECK(MPI_Session_fromint(MPI_Session_toint(session)) == session);

    MPI_Comm all = comm_over(session, "mpi://WORLD", "sets"), part;
    info = info_with("mpi_pset_name", name);
    MPI_Comm_split_type(all, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &part);
    MPI_Comm_size(part, &count);
    CHECK_EQ(count, 1);
    MPI_Comm_free(&part);
    MPI_Info_free(&info);
    end(session, all);
}

static void hints(void) {
    int has_cuda = MPIX_Query_cuda_support();
    const char *kinds = has_cuda ? "mpi,system,cuda,mpi:alloc_mem,cuda:device" : "mpi,system,mpi:alloc_mem";
    MPI_Info info = info_with("mpi_memory_alloc_kinds", "rocm,mpi:alloc_mem,cuda:device,cuda:disk"), used;
    MPI_Info_set(info, "thread_level", "MPI_THREAD_SERIALIZED");
    MPI_Session session = begin(info), refused;
    MPI_Session_get_info(session, &used);
    check_value(used, "thread_level", "MPI_THREAD_SERIALIZED");
    MPI_Session_get_info(session, &used);
    check_value(used, "mpi_memory_alloc_kinds", kinds);

    MPI_Comm comm = comm_over(session, "mpi://SELF", "hints");
    MPI_Comm_get_info(comm, &used);
    check_value(used, "mpi_memory_alloc_kinds", kinds);
    for (int i = 0; i < 2; i++) {
        MPI_Comm copy;
        MPI_Info_set(info, "mpi_assert_memory_alloc_kinds", i ? "system" : "system,rocm");
        MPI_Comm_dup_with_info(comm, info, &copy);
        MPI_Comm_get_info(copy, &used);
        check_value(used, "mpi_assert_memory_alloc_kinds", i ? "system" : "(none)");
        MPI_Comm_free(&copy);
    }
    MPI_Info_set(info, "thread_level", "many");
    CHECK_EQ(class_of(MPI_Session_init(info, MPI_ERRORS_RETURN, &refused)), MPI_ERR_INFO_VALUE);
    MPI_Info_free(&info);
    end(session, comm);
}

static int heard;
static void hear(MPI_Session *session, int *code, ...) { (void)session, heard = class_of(*code); }

static void handlers_and_buffers(void) {
    MPI_Session session = begin(MPI_INFO_NULL), other = begin(MPI_INFO_NULL);
    MPI_Errhandler handler;
    MPI_Session_create_errhandler(hear, &handler);
    MPI_Session_set_errhandler(session, handler);
    MPI_Errhandler_free(&handler);
    MPI_Session_call_errhandler(session, MPI_ERR_PORT);
    CHECK_EQ(heard, MPI_ERR_PORT);

    MPI_Comm comm = comm_over(session, "mpi://SELF", "one"), apart = comm_over(other, "mpi://SELF", "two");
    char room[MPI_BSEND_OVERHEAD + 8], *detached;
    int value = 7, got, length;
    MPI_Session_attach_buffer(session, room, sizeof room);
    MPI_Session_attach_buffer(session, room, sizeof room);
    CHECK_EQ(heard, MPI_ERR_BUFFER);
    MPI_Comm_set_errhandler(apart, MPI_ERRORS_RETURN);
    CHECK_EQ(class_of(MPI_Bsend(&value, 1, MPI_INT, 0, 0, apart)), MPI_ERR_BUFFER);
    MPI_Bsend(&value, 1, MPI_INT, 0, 0, comm);
    MPI_Recv(&got, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Session_flush_buffer(session);
    MPI_Session_detach_buffer(session, &detached, &length);
    CHECK(got == 7 && detached == room && length == sizeof room);
    end(session, comm);
    end(other, apart);
}

int main(void) {
    int started;
    cycle("first");
    on_threads();
    process_sets();
    hints();
    handlers_and_buffers();
    MPI_Initialized(&started);
    CHECK(!started);

    MPI_Session lasting = begin(MPI_INFO_NULL);
    MPI_Comm comm = comm_over(lasting, "mpi://WORLD", "lasting");
    start();
    cycle("&beside");
    MPI_Finalize();
    MPI_Barrier(comm);
    end(lasting, comm);
    cycle("after");
    /* The ranks need not have equally many. */
    for (int i = 0; i < rank; i++) {
        MPI_Session session = begin(MPI_INFO_NULL);
        end(session, comm_over(session, "mpi://SELF", "alone"));
    }
    return 0;
}
