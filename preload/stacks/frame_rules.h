/* frame_rules.h - the frame rules (cfi.h) learnt so far, by return address.
 *
 * Locking  Changes take the lock of stack_table.h. Lookups take none: an entry's address never
 *          changes, its rule is one word, and a table that was outgrown is never freed. */
#ifndef GL_FRAME_RULES_H
#define GL_FRAME_RULES_H

#include "preload/stacks/cfi.h"
#include "scan/os/hash.h"
#include "scan/os/lock.h"

struct gl_rule_entry {
    _Atomic uintptr_t address;
    _Atomic struct gl_rule rule;
};

struct gl_rule_table {
    size_t mask, count;
    struct gl_rule_entry entries[];
};

struct gl_rules {
    struct gl_rule_table *_Atomic table;
    _Atomic uint32_t version; /* changes when rules are forgotten */
};

extern struct gl_rules gl_rules;

/* The entry for `address`, or the empty one where it belongs. */
GL_INLINE struct gl_rule_entry *gl_rule_entry(struct gl_rule_table *table, uintptr_t address)
{
    for (size_t i = gl_hash_mix(address) >> 40;; i++) {
        struct gl_rule_entry *entry = &table->entries[i & table->mask];
        uintptr_t found = atomic_load_explicit(&entry->address, memory_order_acquire);
        if (GL_LIKELY(found == address) || !found)
            return entry;
    }
}

/* Takes the lock. */
struct gl_rule gl_rules_learn(uintptr_t address);

/* With stops deferred. `address` is not 0. */
GL_INLINE struct gl_rule gl_rule_for(uintptr_t address)
{
    struct gl_rule_table *table = atomic_load_explicit(&gl_rules.table, memory_order_acquire);
    if (GL_LIKELY(table)) {
        struct gl_rule_entry *entry = gl_rule_entry(table, address);
        struct gl_rule rule = gl_load_relaxed(&entry->rule);
        /* An empty entry may have been taken for another address since. */
        if (GL_LIKELY(rule.flags && gl_load_relaxed(&entry->address) == address))
            return rule;
    }
    return gl_rules_learn(address);
}

/* Under the lock, for a module that was unloaded. */
void gl_rules_forget(struct gl_range code);

#endif
