#include "scan/park/checksum.h"

#include "scan/mark/words.h"
#include "scan/os/guard.h"
#include "scan/os/hash.h"
#include "scan/os/pages.h"

struct summing {
    struct gl_range range;
    uint64_t sum;
};

GL_READS_ANY_MEMORY uint64_t gl_checksum_of_copy(struct gl_range range, const void *contents)
{
    uint64_t sum = 0;
    for (uintptr_t at = range.start; at < range.end; at += 8) {
        uint64_t word = gl_load_word((uintptr_t)contents + (at - range.start));
        uint64_t mixed = word * (gl_hash_mix(at) + 1);
        sum += mixed ^ mixed >> 32;
    }
    return sum;
}

static void add_part(void *summing, struct gl_range part)
{
    ((struct summing *)summing)->sum += gl_checksum_of_copy(part, (const void *)part.start);
}

static void add_all(void *summing)
{
    add_part(summing, ((struct summing *)summing)->range);
}

static void add_touched(void *summing)
{
    gl_pages_each(((struct summing *)summing)->range, GL_PAGES_ANONYMOUS, add_part, summing);
}

static uint64_t sum_by(void (*add)(void *), struct gl_range range)
{
    struct summing summing = {.range = range};
    return gl_guarded(0, add, &summing) ? summing.sum : 0;
}

uint64_t gl_checksum_of(struct gl_range range)
{
    return sum_by(add_all, range);
}

uint64_t gl_checksum_of_pages(struct gl_range range)
{
    return sum_by(add_touched, range);
}
