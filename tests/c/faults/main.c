/* `faults driver|system|interrupt RANK [CALL NTH [ever-after]]` makes a call fail on one rank. Without a call, that rank
   lists the ones that it makes. The script `sweep` goes through them.

   `faults storm` runs under a hail of signals, and `faults none` undisturbed. The word "gpu" adds GPU memory. */
#include <errno.h>
#include <signal.h>
#include <sys/time.h>

#include "faults.h"

static bool is_victim(void) {
    CHECK(scenario_words[0]);
    return !strcmp(getenv("PMI_RANK"), scenario_words[0]);
}

static const char *call(void) { return scenario_words[1] ? scenario_words[1] : ""; }
static long nth(void) { return *call() && scenario_words[2] ? atol(scenario_words[2]) : 0; }

static void driver(void) {
    gpu_start();
    if (is_victim()) cuda.standin_fail(call(), nth(), has_word("ever-after"));
    run_workload(true, !has_word("ever-after"));
    if (!*call()) cuda.standin_census();
}

static void with_system_error(int error) {
    if (is_victim()) fail_system_call(call(), nth(), has_word("ever-after"), error);
    run_workload(false, false);
    if (!*call()) print_system_calls(error == EINTR);
}

static void system_failure(void) { with_system_error(0); }
static void interrupt(void) { with_system_error(EINTR); }

static void none(void) {
    if (has_word("gpu")) gpu_start();
    run_workload(has_word("gpu"), false);
}

static void can_fail_calls(void) {
    alarm(5);
    fail_system_call("openat", 2, false, 0);
    CHECK(fopen("/dev/null", "r") && !fopen("/dev/null", "r"));
}

static volatile sig_atomic_t signals;
static void count_signal(int signal) { (void)signal, signals++; }

static void storm(void) {
    const struct timeval often = {.tv_usec = 50};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){often, often}, NULL);
    none();
    CHECK(signals > 10);
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {
        {"driver", driver}, {"system", system_failure}, {"interrupt", interrupt}, {"storm", storm}, {"none", none}, {"can-fail-calls", can_fail_calls}};
    (void)argc;
    find_scenario(argv, scenarios, LENGTH(scenarios))->run();
}
