#include "preload/stacks/profile.h"

#include "preload/host/host.h"
#include "preload/stacks/sampler.h"
#include "preload/stacks/stack_table.h"

struct shared_amount {
    _Atomic uint64_t bytes, blocks;
};

struct site {
    struct shared_amount allocated, young;
};

_Atomic uint64_t gl_profile_clock;
static struct site *_Atomic pages[GL_STACK_PAGES]; /* by stack id */

static struct site *site_of(uint32_t stack)
{
    struct site *_Atomic *page = &pages[stack / GL_STACKS_PER_PAGE];
    if (!*page) {
        struct site *fresh = gl_own_alloc(GL_STACKS_PER_PAGE * sizeof *fresh), *none = NULL;
        if (!atomic_compare_exchange_strong(page, &none, fresh))
            gl_own_free(fresh, GL_STACKS_PER_PAGE * sizeof *fresh);
    }
    return *page ? &(*page)[stack % GL_STACKS_PER_PAGE] : NULL;
}

static void add_shared(struct shared_amount *sum, struct gl_amount more)
{
    if (more.blocks) {
        sum->bytes += more.bytes;
        sum->blocks += more.blocks;
    }
}

void gl_profile_pass_on(struct gl_tally_entry *entry)
{
    struct gl_tally_entry counts = *entry;
    *entry = (struct gl_tally_entry){0};
    struct site *site = site_of(counts.stack);
    if (site) {
        add_shared(&site->allocated, counts.allocated);
        add_shared(&site->young, counts.young);
    }
}

/* Threads may be counting meanwhile, so an entry on its way can be missed. */
static void gather(struct gl_raw_alloc *sites, size_t count)
{
    for (uint32_t stack = 0; stack < count; stack++) {
        const struct site *page = pages[stack / GL_STACKS_PER_PAGE];
        if (!page)
            continue;
        const struct site *site = &page[stack % GL_STACKS_PER_PAGE];
        sites[stack].allocated = (struct gl_amount){site->allocated.bytes, site->allocated.blocks};
        sites[stack].young = (struct gl_amount){site->young.bytes, site->young.blocks};
    }
    for (const struct gl_sampler *sampler = gl_samplers; sampler; sampler = sampler->next) {
        for (size_t i = 0; i < GL_TALLIES; i++) {
            struct gl_tally_entry entry = sampler->tallies.entries[i];
            if (entry.stack >= count)
                continue;
            gl_amount_add(&sites[entry.stack].allocated, entry.allocated);
            gl_amount_add(&sites[entry.stack].young, entry.young);
        }
    }
}

bool gl_profile_write(struct gl_writer *writer)
{
    size_t count = gl_stack_table()->count + (size_t)1;
    struct gl_raw_alloc *sites = gl_own_alloc(count * sizeof *sites);
    if (!sites)
        return false;
    gather(sites, count);
    struct gl_raw_alloc_totals totals = {
        .young_within_bytes = GL_YOUNG_BYTES,
        .flags = gl_options.stacks == GL_STACKS_SAMPLED ? GL_FIGURE_ESTIMATED : 0};
    for (uint32_t stack = 0; stack < count; stack++) {
        struct gl_raw_alloc site = sites[stack];
        if (site.allocated.blocks == 0)
            continue;
        site.stack = stack;
        site.flags = totals.flags;
        site.young.bytes = gl_min(site.young.bytes, site.allocated.bytes);
        site.young.blocks = gl_min(site.young.blocks, site.allocated.blocks);
        gl_amount_add(&totals.allocated, site.allocated);
        gl_amount_add(&totals.young, site.young);
        gl_writer_stack(writer, stack);
        gl_writer_record(writer, GL_RECORD_ALLOC, &site, sizeof site, NULL, 0);
    }
    gl_writer_record(writer, GL_RECORD_ALLOC_TOTALS, &totals, sizeof totals, NULL, 0);
    gl_own_free(sites, count * sizeof *sites);
    return true;
}

void gl_profile_after_fork(void)
{
    /* The pages are left alone: untouched, they stay shared with the parent and cost nothing. */
    for (size_t i = 0; i <= gl_stack_table()->count / GL_STACKS_PER_PAGE; i++)
        pages[i] = NULL;
    gl_profile_clock += GL_YOUNG_BYTES >> GL_TICK_SHIFT; /* inherited blocks are old */
}
