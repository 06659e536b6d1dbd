/* Whether the process holds more and more. Caches fill early and empty late, so this compares the least that it held
   in the second quarter of the run with the least in the last. */
#include <limits.h>
#include <malloc.h>

#include "../support/usage.h"
#include "random.h"

static long gpu_kib(void) {
    size_t free = 0, total = 0;
    if (has_word("gpu")) CU(cuMemGetInfo_v2(&free, &total));
    return (total - free) >> 10;
}

/* The slack is for tables and pools that a rare program takes to a new peak. */
static const struct {
    const char *name;
    long (*measure)(void);
    long slack;
} GAUGES[] = {{"heap KiB", heap_kib, 8 << 10},
              {"resident KiB", resident_kib, 64 << 10},
              {"descriptors", descriptor_count, 8},
              {"mappings", mapping_count, 32},
              {"GPU KiB", gpu_kib, 32 << 10}};

enum { MOST_SAMPLES = 1 << 14 };
static long samples[MOST_SAMPLES][LENGTH(GAUGES)];
static int count;

void growth_sample(void) {
    malloc_trim(0);
    for (size_t i = 0; count < MOST_SAMPLES && i < LENGTH(GAUGES); i++) samples[count][i] = GAUGES[i].measure();
    count += count < MOST_SAMPLES;
}

static long least_in_quarter(int quarter, int gauge) {
    long least = LONG_MAX;
    for (int i = quarter * count / 4; i < (quarter + 1) * count / 4; i++)
        if (samples[i][gauge] < least) least = samples[i][gauge];
    return least;
}

void growth_judge(void) {
    CHECK(count >= 4);
    for (size_t i = 0; i < LENGTH(GAUGES); i++) {
        long early = least_in_quarter(1, i), late = least_in_quarter(3, i);
        printf("rank %d: %s: %ld early, %ld late\n", rank, GAUGES[i].name, early, late);
        if (late > early + GAUGES[i].slack) FAIL("%s grew from %ld to %ld", GAUGES[i].name, early, late);
    }
}
