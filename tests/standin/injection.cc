// Failures at a chosen call of Weft's. The test program's own calls go through.
#include <dlfcn.h>

#include <cstdio>
#include <cstring>

#include "call.h"

static const char *victim;
static uint64_t first;
static bool lasts;

static bool is_in_weft(void *code) {
    Dl_info object;
    return dladdr(code, &object) && strstr(object.dli_fname, "/libmpi");
}

bool is_injected(CallSite &site, void *caller) {
    if (!victim || !is_in_weft(caller)) return false;
    site.by_weft++;
    if (strcmp(site.name, victim) || site.by_weft < first) return false;
    if (site.by_weft == first) fprintf(stderr, "injected\n");
    return lasts || site.by_weft == first;
}

uint64_t standin_fail(const char *name, uint64_t nth, int ever_after) {
    Lock lock(driver_mutex);
    victim = name, first = nth, lasts = ever_after;
    return 0;
}

uint64_t standin_census() {
    Lock lock(driver_mutex);
    for (CallSite *site = sites; site; site = site->next)
        if (site->by_weft) printf("call %s %lu\n", site->name, site->by_weft);
    return 0;
}
