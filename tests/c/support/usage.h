/* What this process holds. */
#ifndef WEFT_TESTS_USAGE_H
#define WEFT_TESTS_USAGE_H

/* The named field of a file like /proc/self/status. */
long proc_kib(const char *file, const char *field);
static inline long resident_kib(void) { return proc_kib("/proc/self/status", "VmRSS"); }
/* What has been allocated and not freed. */
long heap_kib(void);
long descriptor_count(void);
long mapping_count(void);

#endif
