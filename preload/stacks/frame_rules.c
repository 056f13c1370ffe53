#include "preload/stacks/frame_rules.h"

#include "preload/stacks/module_records.h"
#include "preload/stacks/stack_table.h"
#include "scan/os/own.h"
#include "scan/runtime/requests.h"

enum { FIRST_SIZE = 1 << 10, LARGEST_SIZE = 1 << 20 };

struct gl_rules gl_rules;

static void insert(struct gl_rule_table *table, uintptr_t address, struct gl_rule rule)
{
    struct gl_rule_entry *entry = gl_rule_entry(table, address);
    table->count += !entry->address;
    entry->address = address;
    entry->rule = rule;
}

/* Returns a table that is less than half full, or NULL. */
static struct gl_rule_table *table_with_room(void)
{
    struct gl_rule_table *old = gl_rules.table;
    if (old && 2 * old->count < old->mask)
        return old;
    size_t size = old ? 4 * (old->mask + 1) : FIRST_SIZE;
    struct gl_rule_table *table =
        size <= LARGEST_SIZE ? gl_own_alloc(sizeof *table + size * sizeof *table->entries) : NULL;
    if (!table)
        return NULL;
    table->mask = size - 1;
    for (size_t i = 0; old && i <= old->mask; i++) {
        struct gl_rule rule = old->entries[i].rule;
        if (rule.flags)
            insert(table, old->entries[i].address, rule);
    }
    gl_rules.table = table;
    return table;
}

static struct gl_rule learn(uintptr_t address)
{
    /* Under a seccomp filter, libunwind's system calls could be fatal. */
    const struct gl_module *module = gl_collector_retired() ? NULL : gl_module_at(address - 1);
    if (!module) /* not remembered: a library may be loaded there later */
        return (struct gl_rule){.flags = GL_RULE_HIDDEN | GL_RULE_OPAQUE};
    struct gl_range code = {module->raw.start, module->raw.end};
    struct gl_rule rule = gl_cfi_rule(address, code, module->frame_table);
    rule.flags |= GL_RULE_KNOWN;
    if (module->raw.flags & GL_MODULE_GLEANER)
        rule.flags |= GL_RULE_HIDDEN;
    else
        rule.generation = module->raw.first_generation & ((1U << GL_RULE_GENERATION_BITS) - 1);
    struct gl_rule_table *table = table_with_room();
    if (table)
        insert(table, address, rule);
    return rule;
}

struct gl_rule gl_rules_learn(uintptr_t address)
{
    gl_stacks_lock();
    struct gl_rule rule = learn(address);
    gl_stacks_unlock();
    return rule;
}

void gl_rules_forget(struct gl_range code)
{
    GL_CHECK("lock.held", gl_stacks_are_locked());
    struct gl_rule_table *table = gl_rules.table;
    for (size_t i = 0; table && i <= table->mask; i++)
        if (gl_range_has(code, table->entries[i].address - 1))
            table->entries[i].rule = (struct gl_rule){0};
    gl_rules.version++;
}
