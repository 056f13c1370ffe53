#ifndef TESTS_REPORT_FUZZ_READERS_H
#define TESTS_REPORT_FUZZ_READERS_H

#include <stddef.h>
#include <stdint.h>

extern size_t fuzz_accepted; /* how often a reader took its input */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
