#include "personality.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

// Defined in api_recent.cc, which the old driver is linked without.
extern __attribute__((weak)) const int RECENT_DRIVER_VERSION;

static long number(const char *name, long otherwise) {
    const char *text = getenv(name);
    if (!text) return otherwise;
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < 0) fatal("%s is '%s', not a whole number", name, text);
    return value;
}

static Personality *from_environment() {
    auto *p = new Personality;
    p->gpus = number("STANDIN_GPUS", 1);
    if (p->gpus > MAX_GPUS) fatal("STANDIN_GPUS is over %d", MAX_GPUS);
    p->peer_access = number("STANDIN_PEER_ACCESS", 1);
    p->pre_pascal = number("STANDIN_PRE_PASCAL", 0);
    p->mps = number("STANDIN_MPS", 0);
    p->rejects_ptx = number("STANDIN_REJECT_PTX", 0);
    p->only_visible = number("STANDIN_HIDDEN_PEERS", 0) && p->gpus ? number("PMI_RANK", 0) % p->gpus : -1;
    p->driver_version = &RECENT_DRIVER_VERSION ? RECENT_DRIVER_VERSION : 11040;
    p->memory = size_t(number("STANDIN_MEMORY_MIB", 8192)) << 20;
    if (const char *name = getenv("STANDIN_FAIL")) p->failing = name;
    return p;
}

const Personality &personality() {
    static const Personality *const it = from_environment();
    return *it;
}

void fatal(const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "stand-in driver: %s\n", text);
    abort();
}
