#include "scan/heap/stub.h"

#include "scan/heap/shard.h"
#include "scan/os/own.h"

#include <string.h>

/* Neighbouring parked blocks with the same sample. */
struct sampled_run {
    struct gl_sample sample;
    uint16_t first, count;
};

struct gl_digest {
    size_t run_count, bytes;
    struct sampled_run runs[]; /* then, if any slot holds no block, a bit for each that does not */
};

static uint8_t *vacancies_of(const struct gl_digest *digest)
{
    const uint8_t *after_runs = (const uint8_t *)(digest->runs + digest->run_count);
    return after_runs < (const uint8_t *)digest + digest->bytes ? (uint8_t *)after_runs : NULL;
}

static bool is_sampled(const struct gl_span *span, size_t index)
{
    uint8_t state = gl_load_relaxed(&span->states[index]);
    return gl_state_is_parked(state) && state & GL_SLOT_SAMPLED;
}

/* Returns the number of runs, and with `runs` fills them in. */
static size_t list_runs(const struct gl_span *span, size_t slots, struct sampled_run *runs)
{
    size_t count = 0;
    for (size_t i = 0; span->samples && i < slots; i++) {
        if (!is_sampled(span, i))
            continue;
        bool continues = i && is_sampled(span, i - 1) &&
                         !memcmp(&span->samples[i - 1], &span->samples[i], sizeof *span->samples);
        count += !continues;
        if (runs && !continues)
            runs[count - 1] = (struct sampled_run){span->samples[i], (uint16_t)i, 0};
        if (runs)
            runs[count - 1].count++;
    }
    return count;
}

static bool make_digest(const struct gl_span *span, size_t slots, struct gl_digest **made)
{
    size_t run_count = list_runs(span, slots, NULL);
    size_t vacancy_bytes = span->parked < slots ? (slots + 7) / 8 : 0;
    if (!run_count && !vacancy_bytes)
        return true;
    size_t bytes = sizeof **made + run_count * sizeof(struct sampled_run) + vacancy_bytes;
    struct gl_digest *digest = *made = gl_own_alloc(bytes);
    if (!digest)
        return false;
    digest->run_count = run_count;
    digest->bytes = bytes;
    list_runs(span, slots, digest->runs);
    uint8_t *vacancies = vacancies_of(digest);
    for (size_t i = 0; vacancies && i < slots; i++)
        if (!gl_state_is_parked(gl_load_relaxed(&span->states[i])))
            vacancies[i / 8] |= (uint8_t)(1U << i % 8);
    return true;
}

/* All but the tables and the class. */
static void copy_header(struct gl_span *to, const struct gl_span *from)
{
    uint8_t class = to->class;
    memcpy((void *)to, from, sizeof *to);
    to->class = class;
    to->next = to->previous = NULL;
    to->samples = NULL;
    to->checksums = NULL;
    to->digest = NULL;
}

void gl_stub_replace(struct gl_heap *heap, struct gl_span *span)
{
    struct gl_span *stub = gl_descriptor_create(heap, GL_CLASS_LARGE);
    if (!stub)
        return;
    copy_header(stub, span);
    if (!make_digest(span, gl_heap_slot_count(heap, span), &stub->digest)) {
        gl_descriptor_free(heap, stub);
        return;
    }
    stub->slot_size = (size_t)span->chunks << GL_CHUNK_SHIFT;
    stub->stub_class = span->class;
    stub->parking |= GL_SPAN_STUB;
    stub->next = span;
    stub->states[0] = GL_SLOT_PARKED;
    gl_descriptor_publish(heap, gl_span_range(stub), stub);
}

static void discard(struct gl_heap *heap, struct gl_span *span)
{
    struct gl_shard *shard = &heap->shards[span->shard];
    gl_lock(&shard->lock, GL_RANK_SHARD);
    gl_shard_discard(heap, span);
    gl_unlock(&shard->lock);
}

void gl_stub_drop_original(struct gl_heap *heap, struct gl_span *stub)
{
    discard(heap, stub->next);
    stub->next = NULL;
}

static struct gl_span *rebuild(struct gl_heap *heap, const struct gl_span *stub)
{
    const struct gl_digest *digest = stub->digest;
    const uint8_t *vacancies = digest ? vacancies_of(digest) : NULL;
    size_t slots = heap->classes[stub->stub_class].slots, runs = digest ? digest->run_count : 0;
    struct gl_span *span = gl_descriptor_create(heap, stub->stub_class);
    if (!span)
        return NULL;
    copy_header(span, stub);
    span->slot_size = heap->classes[span->class].size;
    span->parking = GL_SPAN_WITHDRAWN;
    if (runs && !(span->samples = gl_own_alloc(slots * sizeof *span->samples))) {
        gl_descriptor_free(heap, span);
        return NULL;
    }
    for (size_t i = 0; i < slots; i++)
        gl_store_relaxed(&span->states[i], vacancies && vacancies[i / 8] >> i % 8 & 1
                                               ? GL_SLOT_WITHDRAWN
                                               : GL_SLOT_PARKED);
    for (size_t r = 0; r < runs; r++) {
        struct sampled_run run = digest->runs[r];
        for (size_t i = run.first; i < (size_t)run.first + run.count; i++) {
            span->samples[i] = run.sample;
            gl_store_relaxed(&span->states[i], GL_SLOT_PARKED | GL_SLOT_SAMPLED);
        }
    }
    return span;
}

struct gl_span *gl_stub_expand(struct gl_heap *heap, struct gl_span *stub)
{
    struct gl_span *span = stub->next ? stub->next : rebuild(heap, stub);
    if (!span)
        return NULL;
    gl_descriptor_publish(heap, gl_span_range(span), span);
    if (stub->digest)
        gl_own_free(stub->digest, stub->digest->bytes);
    stub->digest = NULL;
    discard(heap, stub);
    return span;
}

void gl_stub_each(const struct gl_heap *heap, const struct gl_span *stub, gl_parked_visitor *visit,
                  void *context)
{
    size_t size = heap->classes[stub->stub_class].size, unsampled = stub->parked;
    for (size_t i = 0; stub->digest && i < stub->digest->run_count; i++) {
        const struct sampled_run *run = &stub->digest->runs[i];
        visit(context, stub->stub_class, size, &run->sample, run->count);
        unsampled -= run->count;
    }
    if (unsampled)
        visit(context, stub->stub_class, size, NULL, unsampled);
}
