// What every driver call does first: be counted, take the one lock, and refuse what the real driver refuses.
#pragma once

#include <mutex>

#include "../c/support/driver_api.h"
#include "personality.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

// Declared from the list that the test programs use, so that the two cannot disagree.
#define DECLARE_CALL(name, parameters) EXPORT int name parameters;
DRIVER_CALLS(DECLARE_CALL)
#define DECLARE_COUNTER(name, parameters) EXPORT uint64_t name parameters;
STANDIN_CALLS(DECLARE_COUNTER)

// State that worker threads use is never destroyed, since they outlive main.
template <class T>
T &immortal() {
    return *new T();
}

using Lock = std::unique_lock<std::mutex>;
extern std::mutex &driver_mutex;

extern thread_local bool in_callback;
extern thread_local Context *current;

enum Needs : unsigned {
    ANY_TIME = 0,
    INIT = 1,
    CONTEXT = 2 | INIT,
    NO_CAPTURE = 4,  // "potentially unsafe" during a graph capture
};

struct CallSite {
    explicit CallSite(const char *name);
    const char *name;
    bool fails;
    uint64_t count = 0, by_weft = 0;
    CallSite *next;
};

extern CallSite *sites;

int admit(CallSite &site, unsigned needs, void *caller);
// Whether standin_fail has asked for this call to fail.
bool is_injected(CallSite &site, void *caller);
int check_context();

#define TRY(call)                             \
    do {                                      \
        if (int error = (call)) return error; \
    } while (0)

#define ENTER(needs)                \
    Lock lock(driver_mutex);        \
    static CallSite site(__func__); \
    TRY(admit(site, needs, __builtin_return_address(0)))
