/* The sweep, and the audit that rides on it. */
#include "scan/cycle/audit.h"
#include "scan/cycle/forecast.h"
#include "scan/park/evidence.h"
#include "tests/unit/support/bare_heap.h"

#include <pthread.h>
#include <sys/mman.h>

static struct {
    size_t sampled, sites, unsampled, reclaimed, finished;
} told;

static void on_sampled(struct gl_slot slot, struct gl_sample sample, enum gl_fate fate)
{
    require(gl_slot_state(slot) & GL_SLOT_ALLOCATED);
    told.sampled++;
    told.sites += sample.stack;
    told.reclaimed += fate == GL_FATE_RECLAIMED;
}

static void on_unsampled(unsigned class, size_t slot_size, size_t count, enum gl_fate fate)
{
    require(class == gl_class_of(slot_size - 1));
    told.unsampled += count;
    told.reclaimed += fate == GL_FATE_RECLAIMED ? count : 0;
}

static void on_finished(void)
{
    told.finished++;
}

static uint8_t state_of(uintptr_t block)
{
    return gl_slot_state(slot_of(block));
}

static struct sample {
    uintptr_t block;
    size_t size;
    bool marked, born, quarantined;
    uint32_t site; /* 0 without a sample */
} samples[3000];

static void make_sample(struct sample *sample, bool born)
{
    uintptr_t block = allocate(random_size(random_below(8) ? 6 : 19));
    struct gl_slot slot = slot_of(block);
    *sample =
        (struct sample){block, slot.span->slot_size, random_below(2),
                        born,  !random_below(4),     (uint32_t)(random_below(2) * random_size(10))};
    if (sample->site)
        require(
            gl_heap_add_sample(&heap, slot, (struct gl_sample){.stack = sample->site & 0xfffff}));
    if (sample->quarantined)
        slot.span->states[slot.index] |= GL_SLOT_QUARANTINED;
    if (sample->marked)
        gl_marker_word(marking.leader, 0, block);
}

START_TEST(every_kind_of_block_gets_its_verdict_in_every_mode)
{
    static const struct gl_sweep_observer observer = {on_sampled, on_unsampled, on_finished};
    const enum gl_mode modes[] = {GL_MODE_COLLECT, GL_MODE_COLLECT, GL_MODE_REPORT, GL_MODE_AUDIT,
                                  GL_MODE_PARK};
    const char *_Atomic halted = _i == 1 ? "halted" : NULL;
    begin_marking(false);
    for (size_t i = 0; i < GL_COUNT(samples); i++) {
        if (i == 2000)
            reach_verdict();
        make_sample(&samples[i], i >= 2000);
    }
    for (struct sample *s = samples; s < samples + GL_COUNT(samples); s++)
        require(gl_sweep_dooms(&heap, s->block) == (!s->marked && !s->born));
    size_t used = gl_heap_used_bytes(&heap);
    struct gl_sweep sweep =
        sweep_with((struct gl_sweep){.mode = modes[_i], .halted = &halted, .observer = &observer});

    ck_assert_uint_eq(gl_heap_used_bytes(&heap), used - sweep.reclaimed_bytes);
    for (struct sample *s = samples; s < samples + GL_COUNT(samples); s++) {
        bool unreachable = !s->marked && !s->born, leaked = unreachable && !s->quarantined;
        bool taken = unreachable && (_i == 0 || s->quarantined);
        require(is_allocated(s->block) == !taken);
        require(taken || gl_state_is_condemned(state_of(s->block)) == (leaked && _i >= 3));
        require(taken || ((state_of(s->block) & GL_SLOT_EPOCH) == GL_EPOCH_OLD) == !s->born);
        require(!taken || s->size > GL_SMALL_LIMIT || !gl_chunks_entry(&heap.chunks, s->block) ||
                state_of(s->block) == (leaked ? GL_SLOT_RECLAIMED : GL_SLOT_FREED));
        sweep.born_bytes -= s->born * s->size;
        sweep.marked_bytes -= (s->marked && !s->born) * s->size;
        sweep.unreachable_bytes -= unreachable * s->size;
        sweep.unreachable_blocks -= unreachable;
        sweep.reclaimed_bytes -= taken * s->size;
        sweep.reclaimed_blocks -= taken;
        told.sampled -= leaked && s->site;
        told.sites -= leaked ? s->site : 0;
        told.unsampled -= leaked && !s->site;
        told.reclaimed -= leaked && taken;
    }
    ck_assert(!sweep.born_bytes && !sweep.marked_bytes);
    ck_assert(!sweep.unreachable_bytes && !sweep.unreachable_blocks);
    ck_assert(!sweep.reclaimed_bytes && !sweep.reclaimed_blocks);
    ck_assert(!told.sampled && !told.sites && !told.unsampled && !told.reclaimed &&
              told.finished == 1);
}
END_TEST

START_TEST(a_block_is_exempt_from_exactly_one_sweep_as_epochs_wrap)
{
    uintptr_t kept = allocate(24);
    for (int cycle = 0; cycle < 20; cycle++) {
        begin_marking(false);
        gl_marker_word(marking.leader, 0, kept);
        reach_verdict();
        uintptr_t born = allocate(24);
        require(sweep_with((struct gl_sweep){0}).reclaimed_blocks == (cycle > 0));
        require(is_allocated(born) && is_allocated(kept));
    }
    ck_assert_uint_eq(collect(GL_MODE_COLLECT, NULL, 0).reclaimed_blocks, 2);
}
END_TEST

START_TEST(a_steady_leak_lives_in_bounded_memory)
{
    for (unsigned cycle = 0; cycle < 30; cycle++) {
        for (size_t bytes = 0, size; bytes < 2 * GL_MIB; bytes += size)
            allocate(size = 64 + random_size(cycle % 19 + 1));
        collect(GL_MODE_COLLECT, NULL, 0);
        require(heap.chunks.extent <= 24 * GL_MIB);
    }
    gl_cache_flush(&heap, cache);
    gl_heap_trim(&heap);
    ck_assert_uint_eq(gl_heap_footprint(&heap), 0);
}
END_TEST

START_TEST(a_reclaimed_block_loses_its_protection)
{
    size_t request = _i ? GL_MIB : 4 * GL_PAGE - 1;
    uintptr_t neighbour = allocate(request), block = allocate(request);
    protect_page(block + GL_PAGE, PROT_NONE);
    gl_heap_flag(&heap, (struct gl_range){block, block + 1}, GL_SPAN_PROTECTED);
    ck_assert_uint_eq(collect(GL_MODE_COLLECT, &neighbour, 1).reclaimed_blocks, 1);
    ck_assert_uint_eq(allocate(request), block);
    memset((void *)block, 1, request);
}
END_TEST

/* Each block is freed just as the sweeper may be rewriting the states beside it. */
static uintptr_t owned[20000];

static void *sweep_in_background(void *result)
{
    *(struct gl_sweep *)result = sweep_with((struct gl_sweep){0});
    return NULL;
}

START_TEST(the_program_frees_and_allocates_during_the_sweep)
{
    for (int cycle = 0; cycle < 20; cycle++) {
        begin_marking(false);
        for (size_t i = 0; i < GL_COUNT(owned); i++) {
            allocate(8);
            gl_marker_word(marking.leader, 0, owned[i] = allocate(8));
        }
        reach_verdict();
        pthread_t sweeper;
        struct gl_sweep sweep;
        require(pthread_create(&sweeper, NULL, sweep_in_background, &sweep) == 0);
        for (size_t i = 0; i < GL_COUNT(owned); i++) {
            release(owned[i]);
            *(size_t *)(owned[i] = allocate(8 + 16 * (i % 2))) = i;
        }
        pthread_join(sweeper, NULL);
        require(sweep.reclaimed_blocks == GL_COUNT(owned));
        for (size_t i = 0; i < GL_COUNT(owned); i++) {
            require(is_allocated(owned[i]) && *(size_t *)owned[i] == i);
            release(owned[i]);
        }
        gl_cache_flush(&heap, cache);
        require(gl_heap_used_bytes(&heap) == 0);
    }
}
END_TEST

static uintptr_t condemned_block(size_t request)
{
    uintptr_t block = allocate(request);
    *(int *)block = 5;
    require(collect(GL_MODE_AUDIT, NULL, 0).reclaimed_blocks == 0);
    require(state_of(block) & GL_SLOT_CONDEMNED);
    return block;
}

START_TEST(a_write_to_a_condemned_block_is_one_false_verdict)
{
    size_t request = _i % 2 ? 4 * GL_MIB : 100;
    uintptr_t block = condemned_block(request);
    collect(GL_MODE_AUDIT, NULL, 0);
    gl_audit_recheck(&heap);
    ck_assert_uint_eq(gl_evidence_count(), 0);

    ((char *)block)[request - 1] = 1;
    if (_i / 2)
        collect(GL_MODE_AUDIT, NULL, 0);
    else
        gl_audit_recheck(&heap);
    ck_assert_uint_eq(gl_evidence_count(), 1);
    collect(GL_MODE_AUDIT, NULL, 0);
    gl_audit_recheck(&heap);
    ck_assert(gl_evidence_count() == 1 && gl_audit_suspects() == 0);
}
END_TEST

START_TEST(freeing_counts_only_for_a_condemned_block)
{
    uintptr_t block = condemned_block(100);
    gl_evidence_resurrect(slot_of(allocate(100)), true);
    ck_assert_uint_eq(gl_evidence_count(), 0);
    ck_assert(!gl_cache_try_free(&heap, cache, (void *)block));
    gl_evidence_resurrect(slot_of(block), true);
    gl_evidence_resurrect(slot_of(block), true);
    ck_assert_uint_eq(gl_evidence_count(), 1);
}
END_TEST

START_TEST(a_condemned_block_that_is_reached_again_is_only_a_suspect)
{
    uintptr_t roots[] = {condemned_block(100), allocate(100)};
    for (int cycle = 0; cycle < 3; cycle++) {
        ++*(int *)roots[1];
        collect(GL_MODE_AUDIT, roots, GL_COUNT(roots));
    }
    ck_assert(gl_audit_suspects() == 1 && gl_evidence_count() == 0);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("sweep");
    tcase_add_checked_fixture(cases, set_up_heap, NULL);
    tcase_add_loop_test(cases, every_kind_of_block_gets_its_verdict_in_every_mode, 0, 5);
    tcase_add_test(cases, a_block_is_exempt_from_exactly_one_sweep_as_epochs_wrap);
    tcase_add_test(cases, a_steady_leak_lives_in_bounded_memory);
    tcase_add_loop_test(cases, a_reclaimed_block_loses_its_protection, 0, 2);
    tcase_add_test(cases, the_program_frees_and_allocates_during_the_sweep);
    tcase_add_loop_test(cases, a_write_to_a_condemned_block_is_one_false_verdict, 0, 4);
    tcase_add_test(cases, freeing_counts_only_for_a_condemned_block);
    tcase_add_test(cases, a_condemned_block_that_is_reached_again_is_only_a_suspect);
    return run_cases("sweep", cases);
}
