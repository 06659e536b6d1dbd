/* A round's requests, and the ways to complete them. */
#include <sched.h>

#include "random.h"

MPI_Request *pending_add_receive(Pending *pending, Receipt receipt) {
    CHECK((size_t)pending->count < LENGTH(pending->requests));
    pending->receipts[pending->count] = receipt;
    return &pending->requests[pending->count++];
}

MPI_Request *pending_add(Pending *pending) { return pending_add_receive(pending, (Receipt){.source = MPI_UNDEFINED}); }

void check_receipt(const MPI_Status *status, Receipt receipt) {
    int words;
    if (receipt.source == MPI_UNDEFINED) return;
    MPI_Get_count(status, MPI_UINT32_T, &words);
    CHECK_EQ(status->MPI_SOURCE, receipt.source);
    CHECK_EQ(status->MPI_TAG, receipt.tag);
    CHECK_EQ(words, receipt.words);
}

/* Completes some requests in one of these ways, and says how many and which. */
enum { WAIT_ALL, TEST_ALL, WAIT_ANY, TEST_ANY, WAIT_SOME, TEST_SOME, WAYS };

static int complete_some(Pending *it, int way, int *which, MPI_Status *statuses) {
    int done = 1;
    for (int i = 0; i < it->count; i++) which[i] = i;
    switch (way) {
        case WAIT_ALL: return MPI_Waitall(it->count, it->requests, statuses), it->count;
        case TEST_ALL: return MPI_Testall(it->count, it->requests, &done, statuses), done * it->count;
        case WAIT_ANY: return MPI_Waitany(it->count, it->requests, which, statuses), 1;
        case TEST_ANY: return MPI_Testany(it->count, it->requests, which, &done, statuses), done;
        case WAIT_SOME: return MPI_Waitsome(it->count, it->requests, &done, which, statuses), done;
        default: return MPI_Testsome(it->count, it->requests, &done, which, statuses), done;
    }
}

void pending_complete(Pending *pending, Dice *dice) {
    int which[LENGTH(pending->requests)], way = roll(dice, WAYS);
    MPI_Status statuses[LENGTH(pending->requests)];
    for (int left = pending->count, done; left; left -= done) {
        done = complete_some(pending, way, which, statuses);
        CHECK(done >= 0 && done <= left);
        for (int i = 0; i < done; i++) check_receipt(&statuses[i], pending->receipts[which[i]]);
        if (!done) sched_yield();
    }
    /* Only persistent requests are left. */
    for (; pending->count; pending->count--)
        if (pending->requests[pending->count - 1] != MPI_REQUEST_NULL)
            MPI_Request_free(&pending->requests[pending->count - 1]);
}
