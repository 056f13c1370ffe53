/* harness.h - running Check cases, and seeded random numbers. */
#ifndef UNIT_HARNESS_H
#define UNIT_HARNESS_H

#include "scan/os/sys.h"

#include <check.h>

/* For loops and helper functions: ck_assert makes a system call even when it holds. */
#define require(condition) ((condition) ? (void)0 : (void)ck_abort_msg("%s", #condition))

/* Runs each test in a process of its own, and returns the exit status. */
int run_cases(const char *name, TCase *cases);

/* Each thread has its own sequence. Check prints the index of a failed loop test: use it as seed.
 */
void seed_random(int seed);
uint64_t random_word(void);
size_t random_below(size_t bound);

/* From 1 to 2^bits, with each order of magnitude as likely as the next. */
size_t random_size(unsigned bits);

/* Fresh, writable pages. */
struct gl_range map_pages(size_t count);
void protect_page(uintptr_t page, int protection);

/* Makes every new mapping fail, or work again. */
void deny_memory(bool denied);

/* Lets gl_guarded survive faults. */
void catch_faults(void);

#endif
