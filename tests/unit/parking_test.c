/* Parking on a bare heap: spans go to the store and come back, and no byte changes. */
#include "scan/barrier/barrier.h"
#include "scan/os/log.h"
#include "scan/os/proc.h"
#include "scan/park/evidence.h"
#include "scan/park/lanes.h"
#include "scan/park/parking.h"
#include "scan/roots/maps.h"
#include "scan/threads/safepoint.h"
#include "scan/threads/threads.h"
#include "tests/unit/support/bare_heap.h"

#include <sys/mman.h>

static struct gl_options options;
static struct gl_parking parking;
static bool may_fail;
static void (*before_pause)(void); /* what the program does between the copy and the pause */

static bool stop(void *context)
{
    (void)context;
    if (before_pause)
        before_pause();
    return true;
}

static void resume(void *context)
{
    (void)context;
}

static bool go_on(void *context)
{
    (void)context;
    return true;
}

static void set_up(void)
{
    set_up_heap();
    gl_proc_open();
    gl_log_set_file("/dev/null");
    gl_options_default(&options);
    gl_parking_init(&parking, &heap, &options, GL_DEFAULT_STORE);
    parking.store.may_be_memory = true;
    parking.pauser = (struct gl_pauser){stop, resume, go_on, NULL};
}

static void cycle(const uintptr_t *roots, size_t count)
{
    gl_cache_flush(&heap, cache);
    begin_marking(false);
    gl_evidence_each_resurrected(&heap, gl_marker_word, marking.leader);
    for (size_t i = 0; i < count; i++)
        gl_marker_word(marking.leader, 0, roots[i]);
    reach_verdict();
    gl_heap_set_phase(&heap, GL_HEAP_SWEEPING);
    gl_parking_begin(&parking, true);
    gl_sweep(&(struct gl_sweep){.heap = &heap, .mode = GL_MODE_PARK, .parking = &parking});
    gl_lanes_review(&heap);
    gl_parking_settle(&parking);
    gl_parking_look(&parking, true);
    gl_parking_end(&parking);
    gl_heap_set_phase(&heap, GL_HEAP_IDLE);
    require(!parking.fault || may_fail);
}

static struct gl_span *span_of(uintptr_t address)
{
    return gl_entry_span(gl_chunks_entry(&heap.chunks, address));
}

static bool is_in(enum gl_chunk_set set, uintptr_t address)
{
    return gl_chunks_any(&heap.chunks, set, gl_range_at(address, 1));
}

/* As free does it. */
static void free_hidden(uintptr_t block)
{
    gl_parked_unpark_block(&heap, block);
    struct gl_slot slot = slot_of(block);
    require(gl_state_is_live(gl_slot_state(slot)) && gl_slot_range(slot).start == block);
    gl_evidence_resurrect(slot, true);
    if (slot.span->class == GL_CLASS_LARGE || !gl_parked_free(&heap, slot))
        release(block);
}

/* Fills whole spans, and returns the first block. */
static uintptr_t leak(size_t request, size_t spans)
{
    uintptr_t first = 0;
    for (size_t count = spans * heap.classes[gl_class_of(request)].slots; count; count--) {
        uintptr_t block = allocate(request);
        memset((void *)block, 0xdb, request);
        first = first ? first : block;
    }
    return first;
}

static const size_t requests[] = {8, 100, 5000, 100000, 3 * GL_MIB};

START_TEST(a_leak_goes_to_the_store_and_then_out_of_sight)
{
    uintptr_t block = leak(requests[_i], 3);
    size_t used = gl_heap_used_bytes(&heap);
    cycle(NULL, 0);
    ck_assert(is_in(GL_CHUNKS_EVICTED, block) && gl_heap_used_bytes(&heap) == 0);
    ck_assert(heap.parked_bytes == parking.evicted_bytes && heap.parked_bytes <= used);
    ck_assert_uint_ge(parking.store.bytes, 3 * requests[_i]);
    cycle(NULL, 0);
    cycle(NULL, 0);
    struct gl_range rest = gl_span_range(span_of(block));
    ck_assert(span_of(block)->class == GL_CLASS_LARGE && !gl_heap_next_span(&heap, &rest));
    ck_assert_uint_eq(gl_evidence_count(), 0);

    ck_assert_int_eq(((uint8_t *)block)[requests[_i] - 1], 0xdb);
    cycle(NULL, 0);
    ck_assert_uint_eq(gl_evidence_count(), 1);
    ck_assert(gl_state_is_live(gl_slot_state(slot_of(block))));
    cycle(NULL, 0);
    ck_assert(!gl_state_is_condemned(gl_slot_state(slot_of(block))));
    ck_assert_uint_eq(gl_evidence_count(), 1);
}
END_TEST

START_TEST(a_word_that_points_into_a_span_keeps_its_descriptor_and_touches_nothing)
{
    uintptr_t block = leak(100, 1);
    cycle(NULL, 0);
    struct gl_span *original = span_of(block);
    cycle(&block, 1);
    ck_assert_ptr_eq(span_of(block), original);
    cycle(NULL, 0);
    cycle(&block, 1);
    ck_assert(span_of(block)->next == original && !is_in(GL_CHUNKS_DORMANT, block));
    cycle(NULL, 0);
    ck_assert(is_in(GL_CHUNKS_DORMANT, block) && gl_evidence_count() == 0);
}
END_TEST

static uintptr_t victim;

static void write_to_victim(void)
{
    *(char *)victim = 1;
}

static void ignore(void *context, struct gl_range range)
{
    (void)context;
    (void)range;
}

/* Returns false where the kernel has no such barrier. */
static bool watch_heap(void)
{
    parking.watched = parking.tracks_writes = !gl_uffd_barrier.begin(&heap);
    if (parking.watched)
        gl_uffd_barrier.harvest_heap(true, ignore, NULL);
    return parking.watched;
}

START_TEST(a_write_between_the_copy_and_the_pause_is_kept)
{
    uintptr_t small = leak(100, 1), bystander = leak(200, 1);
    uintptr_t large = allocate(200 * GL_MIB);
    *(char *)large = 7;
    const uintptr_t victims[] = {small + 50, large + 1, large + 64 * GL_KIB, large + 150 * GL_MIB};
    victim = victims[_i % 4];
    if (_i / 4 % 2 && !watch_heap())
        return;
    before_pause = write_to_victim;
    if (_i / 8)
        options.pause_ns = 0; /* so that each pause does the least that it may */
    cycle(NULL, 0);
    ck_assert(!is_in(GL_CHUNKS_EVICTED, victim) && is_in(GL_CHUNKS_EVICTED, bystander));
    ck_assert(*(char *)victim == 1 && *(char *)large == 7);
    ck_assert(!span_of(victim)->parking && gl_evidence_count() == 1);
    size_t stored = parking.store.bytes;
    cycle(NULL, 0);
    ck_assert_uint_eq(parking.store.bytes, stored);
}
END_TEST

START_TEST(a_span_that_a_thread_points_to_stays)
{
    uintptr_t block = leak(100, 1), bystander = leak(200, 1);
    gl_defer_stops();
    struct gl_thread *thread = gl_thread_for(1);
    gl_allow_stops();
    thread->registers[thread->register_count++] = block + 1000;
    cycle(NULL, 0);
    ck_assert(!is_in(GL_CHUNKS_EVICTED, block) && is_in(GL_CHUNKS_EVICTED, bystander));
    thread->register_count = 0;
    span_of(block)->spared_until = 0;
    cycle(NULL, 0); /* its place in the first file is used up */
    ck_assert(is_in(GL_CHUNKS_EVICTED, block) && span_of(block)->file != span_of(bystander)->file);
    ck_assert_int_eq(*(uint8_t *)block, 0xdb);
}
END_TEST

START_TEST(pages_that_a_new_mapping_would_change_stay)
{
    uintptr_t block = leak(200 * GL_KIB, 1), bystander = leak(200, 1);
    void *page = (void *)(block + 3 * GL_PAGE);
    const int advice[] = {MADV_DONTDUMP, MADV_DONTFORK, MADV_WIPEONFORK};
    if (_i < 3)
        ck_assert_int_eq(madvise(page, GL_PAGE, advice[_i]), 0);
    else if (_i == 3)
        ck_assert_int_eq(gl_sys(SYS_mlock, page, GL_PAGE), 0);
    else
        protect_page((uintptr_t)page, PROT_READ);
    cycle(NULL, 0);
    ck_assert(!is_in(GL_CHUNKS_EVICTED, block) && is_in(GL_CHUNKS_EVICTED, bystander));
    ck_assert_uint_le(parking.store.bytes, GL_CHUNK);
}
END_TEST

START_TEST(neighbours_become_one_mapping_in_whatever_order_they_go)
{
    uintptr_t blocks[128];
    for (size_t i = 0; i < GL_COUNT(blocks); i++) {
        blocks[i] = allocate(100000);
        *(size_t *)blocks[i] = i;
    }
    for (size_t kept = GL_COUNT(blocks); kept;) {
        for (size_t dropped = 0; dropped < 16; dropped++) {
            size_t i = random_below(kept);
            blocks[i] = blocks[--kept];
        }
        cycle(blocks, kept);
    }
    leak(200, 8); /* and the gaps between them */
    cycle(NULL, 0);
    ck_assert(!gl_maps_read(&parking.mappings, false));
    const struct gl_mapping *all = parking.mappings.items;
    size_t count = 0;
    for (size_t i = 0; i < parking.mappings.count; i++)
        count += is_in(GL_CHUNKS_EVICTED, all[i].range.start);
    ck_assert_uint_eq(count, 1);
}
END_TEST

START_TEST(a_block_that_does_not_fit_is_not_begun_and_holds_up_no_other)
{
    parking.store.limit_bytes = 3 * GL_MIB;
    uintptr_t block = leak(4 * GL_MIB, 1), bystander = leak(200, 1);
    may_fail = true;
    cycle(NULL, 0);
    ck_assert(parking.fault && !is_in(GL_CHUNKS_STORED, block));
    ck_assert(is_in(GL_CHUNKS_EVICTED, bystander));
}
END_TEST

START_TEST(recalls_split_the_store_into_a_bounded_number_of_mappings)
{
    static uintptr_t blocks[2 * GL_MOST_EVICTED_RUNS + 2000];
    for (size_t i = 0; i < GL_COUNT(blocks); i++)
        blocks[i] = allocate(GL_CHUNK - 1);
    cycle(NULL, 0);
    for (size_t i = 1; i < GL_COUNT(blocks); i += 2)
        free_hidden(blocks[i]);
    cycle(NULL, 0);
    ck_assert(!gl_maps_read(&parking.mappings, false));
    ck_assert_uint_lt(parking.mappings.count, 2 * GL_MOST_EVICTED_RUNS + 500);
    for (size_t i = 0; i < GL_COUNT(blocks); i += 2)
        free_hidden(blocks[i]);
    cycle(NULL, 0);
    ck_assert(!gl_chunks_any(&heap.chunks, GL_CHUNKS_EVICTED, GL_EVERYWHERE));
}
END_TEST

/* ---- Against a model ---- */

static struct model_block {
    uintptr_t address;
    size_t size;
    uint8_t fill;
    bool hidden;
} model[4000];

static void check_contents(const struct model_block *block)
{
    const uint8_t *bytes = (const uint8_t *)block->address;
    require(bytes[0] == block->fill && !memcmp(bytes, bytes + 1, block->size - 1));
}

static void step(struct model_block *block, size_t size)
{
    if (block->address && random_below(2)) {
        if (random_below(2))
            check_contents(block);
        free_hidden(block->address);
        block->address = 0;
        return;
    }
    if (block->address) {
        check_contents(block);
    } else {
        *block = (struct model_block){allocate(size), size, 0, random_below(64) != 0};
        check_contents(block);
        if (!random_below(4))
            gl_heap_add_sample(&heap, slot_of(block->address),
                               (struct gl_sample){.stack = size % 5 & 7});
    }
    block->fill = (uint8_t)(0x80 | random_word());
    memset((void *)block->address, block->fill, block->size);
}

static void add_up(void *sum, unsigned class, size_t slot_size, const struct gl_sample *sample,
                   size_t count)
{
    require(class == gl_class_of(slot_size - 1) && (!sample || sample->stack < 5));
    *(size_t *)sum += slot_size * count;
}

START_TEST(hidden_blocks_keep_their_bytes_and_their_owner)
{
    static const size_t sizes[] = {1000, 4001, 9002, 30003, 70004, 140001};
    static uintptr_t roots[GL_COUNT(model)];
    size_t evicted = 0;
    seed_random(_i);
    for (int round = 0; round < 16; round++) {
        size_t first = random_below(GL_COUNT(model)), size = 0;
        for (size_t i = 0; i < 300 && round % 8 < 5; i++) {
            size = i % 50 ? size : sizes[random_below(GL_COUNT(sizes))];
            step(&model[(first + i) % GL_COUNT(model)], size);
        }
        size_t count = 0, listed = 0;
        for (size_t i = 0; i < GL_COUNT(model); i++)
            if (model[i].address && !model[i].hidden)
                roots[count++] = model[i].address;
        parking.patience_bytes = 0;
        cycle(roots, count);
        evicted += parking.evicted_bytes;
        gl_parked_each(&heap, add_up, &listed);
        require(listed == heap.parked_bytes);
    }
    ck_assert(evicted > 10 * GL_MIB && gl_evidence_count() > 100);
    for (size_t i = 0; i < GL_COUNT(model); i++) {
        if (model[i].address) {
            check_contents(&model[i]);
            free_hidden(model[i].address);
        }
    }
    cycle(NULL, 0);
    gl_store_close(&parking.store);
    ck_assert(!gl_chunks_any(&heap.chunks, GL_CHUNKS_EVICTED, GL_EVERYWHERE));
    ck_assert(gl_heap_used_bytes(&heap) == 0 && heap.parked_bytes == 0 && parking.store.bytes == 0);
}
END_TEST

/* ---- Lanes ---- */

/* One window's worth of leaks, with a permanent block in every span or in none. */
static void leak_in_lane(uintptr_t *permanent, size_t *count, bool pinned)
{
    unsigned class = gl_class_of(1000);
    for (size_t i = 0; i < 40 * heap.classes[class].slots; i++) {
        struct gl_cached slot = heap.segregated[class]
                                    ? gl_cache_take_from_lane(&heap, cache, class, 1)
                                    : gl_cache_take(&heap, cache, class);
        uintptr_t block = (uintptr_t)gl_cached_hand_out(&heap, slot);
        if (pinned && i % 32 == 0)
            permanent[(*count)++] = block;
    }
    cycle(permanent, *count);
}

START_TEST(a_class_is_segregated_while_that_helps)
{
    static uintptr_t permanent[2000];
    _Atomic bool *segregated = &heap.segregated[gl_class_of(1000)];
    size_t count = 0;
    leak_in_lane(permanent, &count, false);
    ck_assert(!*segregated);
    leak_in_lane(permanent, &count, true);
    ck_assert(*segregated);
    for (int i = 0; i < 4 && _i == 0; i++) {
        ck_assert(*segregated);
        leak_in_lane(permanent, &count, true);
    }
    for (int i = 0; i < 20 && _i == 1; i++) {
        ck_assert(*segregated || i > 12);
        if (i < 8)
            leak_in_lane(permanent, &count, false);
        else
            cycle(permanent, count);
    }
    ck_assert(!*segregated);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("parking");
    tcase_add_checked_fixture(cases, set_up, NULL);
    tcase_add_loop_test(cases, a_leak_goes_to_the_store_and_then_out_of_sight, 0,
                        GL_COUNT(requests));
    tcase_add_test(cases, a_word_that_points_into_a_span_keeps_its_descriptor_and_touches_nothing);
    tcase_add_loop_test(cases, a_write_between_the_copy_and_the_pause_is_kept, 0, 16);
    tcase_add_test(cases, a_span_that_a_thread_points_to_stays);
    tcase_add_loop_test(cases, pages_that_a_new_mapping_would_change_stay, 0, 5);
    tcase_add_test(cases, neighbours_become_one_mapping_in_whatever_order_they_go);
    tcase_add_test(cases, a_block_that_does_not_fit_is_not_begun_and_holds_up_no_other);
    tcase_add_test(cases, recalls_split_the_store_into_a_bounded_number_of_mappings);
    tcase_add_loop_test(cases, hidden_blocks_keep_their_bytes_and_their_owner, 0, 2);
    tcase_add_loop_test(cases, a_class_is_segregated_while_that_helps, 0, 2);
    return run_cases("parking", cases);
}
