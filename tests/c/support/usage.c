#include "usage.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

long proc_kib(const char *file, const char *field) {
    char line[256];
    size_t length = strlen(field);
    for (FILE *text = fopen(file, "r"); text && fgets(line, sizeof line, text);)
        if (!strncmp(line, field, length) && line[length] == ':') return fclose(text), atol(line + length + 1);
    fprintf(stderr, "%s has no %s\n", file, field);
    exit(1);
}

long heap_kib(void) {
#if __GLIBC_PREREQ(2, 33)
    struct mallinfo2 heap = mallinfo2();
#else
    struct mallinfo heap = mallinfo();
#endif
    return (heap.uordblks + heap.hblkhd) >> 10;
}

long descriptor_count(void) {
    long count = -3; /* the listing's own, and the two dots */
    DIR *listing = opendir("/proc/self/fd");
    while (readdir(listing)) count++;
    return closedir(listing), count;
}

long mapping_count(void) {
    long count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int letter; (letter = getc_unlocked(maps)) != EOF;) count += letter == '\n';
    return fclose(maps), count;
}
