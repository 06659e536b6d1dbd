/* A short job that takes most routes, in a process where things go wrong. */
#ifndef WEFT_TESTS_FAULTS_H
#define WEFT_TESTS_FAULTS_H

#include "../support/job.h"

/* Starts MPI, runs everything once and checks every byte, and ends MPI. An MPI error prints "MPI error:" and its text,
   and ends the job. With `survives_errors`, all ranks must get past one in a message, a collective or an epoch. */
void run_workload(bool on_gpu, bool survives_errors);

/* Makes the named system call fail the nth time that this thread or a later one makes it, and if so asked ever after.
   It fails with `error`, or if that is 0 with what is usual for the call. */
void fail_system_call(const char *name, long nth, bool ever_after, int error);
/* Prints "call NAME COUNT" for each call since then. With `interruptible`, only for those that a signal can cut short. */
void print_system_calls(bool interruptible);

#endif
