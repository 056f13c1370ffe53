#include "preload/stacks/ignored.h"

#include "preload/stacks/stack_table.h"
#include "preload/stacks/watched.h"
#include "scan/os/hash.h"

#include <sys/mman.h>

enum { EMPTY = 0, REMOVED = 1 }; /* a word never moves within a table that is being scanned */

static struct set {
    uintptr_t *words;
    size_t size, used, count; /* `used` includes the removed */
} ignored;

/* The word that holds `block`, or the empty one that ends the search. */
static uintptr_t *find(const struct set *set, uintptr_t block)
{
    for (size_t i = gl_hash_mix(block) >> 32;; i++) {
        uintptr_t *word = &set->words[i & (set->size - 1)];
        if (*word == block || *word == EMPTY)
            return word;
    }
}

static void insert(struct set *set, uintptr_t block)
{
    uintptr_t *word = find(set, block);
    set->used += *word == EMPTY;
    set->count += *word == EMPTY;
    *word = block;
}

static bool rebuild(void)
{
    struct set fresh = {.size = GL_PAGE / sizeof *fresh.words};
    while (fresh.size < 4 * ignored.count)
        fresh.size *= 2;
    /* Through the wrappers, as the program would: the barrier must hear of it. */
    fresh.words = mmap(NULL, fresh.size * sizeof *fresh.words, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh.words == MAP_FAILED)
        return false;
    for (size_t i = 0; i < ignored.size; i++)
        if (ignored.words[i] > REMOVED)
            insert(&fresh, ignored.words[i]);
    if (ignored.words)
        munmap(ignored.words, ignored.size * sizeof *ignored.words);
    ignored = fresh;
    return true;
}

void gl_ignored_add(uintptr_t address)
{
    gl_stacks_lock();
    uintptr_t block = gl_watch_block(address);
    if (block && (2 * ignored.used < ignored.size || rebuild()))
        insert(&ignored, block);
    gl_stacks_unlock();
}

void gl_ignored_cancel(uintptr_t address)
{
    gl_stacks_lock();
    uintptr_t block = gl_watch_block(address);
    if (block)
        gl_ignored_remove(block);
    gl_stacks_unlock();
}

void gl_ignored_remove(uintptr_t block)
{
    GL_CHECK("lock.held", gl_stacks_are_locked());
    uintptr_t *word = ignored.words ? find(&ignored, block) : NULL;
    if (word && *word != EMPTY) {
        *word = REMOVED;
        ignored.count--;
    }
}

struct gl_range gl_ignored_range(void)
{
    return (struct gl_range){(uintptr_t)ignored.words,
                             (uintptr_t)ignored.words + ignored.size * sizeof *ignored.words};
}
