#include "call.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "machine.h"
#include "stream.h"

std::mutex &driver_mutex = immortal<std::mutex>();
thread_local bool in_callback;
thread_local Context *current;

CallSite *sites;
static bool initialized, forked;
static std::atomic<bool> has_shut_down;

CallSite::CallSite(const char *name) : name(name), fails(personality().failing == name), next(sites) {
    sites = this;
}

int check_context() {
    if (!current) return CUDA_INVALID_CONTEXT;
    return current->active ? CUDA_SUCCESS : CUDA_CONTEXT_IS_DESTROYED;
}

int admit(CallSite &site, unsigned needs, void *caller) {
    site.count++;
    if (in_callback) return CUDA_NOT_PERMITTED;
    if (needs & INIT && has_shut_down) return CUDA_DEINITIALIZED;
    if (needs & INIT && (!initialized || forked)) return CUDA_NOT_INITIALIZED;
    if ((needs & CONTEXT) == CONTEXT) TRY(check_context());
    if (needs & NO_CAPTURE) TRY(check_captures(capture_mode));
    return site.fails || is_injected(site, caller) ? CUDA_NOT_SUPPORTED : CUDA_SUCCESS;
}

static void shut_down() {
    has_shut_down = true;
    usleep(1000 * personality().exit_ms);
}

int cuInit(unsigned flags) {
    ENTER(ANY_TIME);
    if (flags) return CUDA_INVALID_VALUE;
    if (forked) return CUDA_NOT_INITIALIZED;
    if (!personality().visible()) return CUDA_NO_DEVICE;
    if (!initialized) {
        machine();
        atexit(shut_down);
        pthread_atfork([] { driver_mutex.lock(); }, [] { driver_mutex.unlock(); },
                       [] { forked = true, driver_mutex.unlock(); });
    }
    initialized = true;
    return CUDA_SUCCESS;
}

EXPORT int cuDriverGetVersion(int *version) {
    ENTER(ANY_TIME);
    *version = personality().driver_version;
    return CUDA_SUCCESS;
}

EXPORT int cuGetErrorName(int error, const char **name) {
#define NAME(suffix) \
    case CUDA_##suffix: *name = "CUDA_ERROR_" #suffix; break;
    switch (error) {
        NAME(INVALID_VALUE)
        NAME(OUT_OF_MEMORY)
        NAME(NOT_INITIALIZED)
        NAME(DEINITIALIZED)
        NAME(NO_DEVICE)
        NAME(INVALID_DEVICE)
        NAME(INVALID_CONTEXT)
        NAME(PEER_ACCESS_UNSUPPORTED)
        NAME(INVALID_PTX)
        NAME(UNSUPPORTED_PTX_VERSION)
        NAME(INVALID_HANDLE)
        NAME(NOT_FOUND)
        NAME(NOT_READY)
        NAME(CONTEXT_IS_DESTROYED)
        NAME(NOT_PERMITTED)
        NAME(NOT_SUPPORTED)
        NAME(HOST_MEMORY_ALREADY_REGISTERED)
        NAME(HOST_MEMORY_NOT_REGISTERED)
        default: *name = nullptr;
    }
    return *name ? CUDA_SUCCESS : CUDA_INVALID_VALUE;
}

EXPORT int cuGetErrorString(int error, const char **text) { return cuGetErrorName(error, text); }

uint64_t standin_calls(const char *name) {
    Lock lock(driver_mutex);
    uint64_t total = 0;
    for (CallSite *site = sites; site; site = site->next)
        if (!name || !strcmp(name, site->name)) total += site->count;
    return total;
}

uint64_t standin_traffic(int worker, int owner) { return machine().traffic[worker][owner]; }
