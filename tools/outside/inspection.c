#include "tools/outside/inspection.h"

#include "scan/options/options.h"
#include "scan/report/analysis.h"
#include "tools/io/terminal.h"
#include "tools/outside/gleaner_heap.h"
#include "tools/outside/glibc_heap.h"
#include "tools/outside/thread_stacks.h"

#include <stdlib.h>
#include <string.h>

/* For write_root, which has no context. */
static const struct target *named_target;

static bool check_loss(const struct target *target, struct problem *problem)
{
    return !target->lost || complain(problem, "%s", target->loss.text);
}

bool inspection_find_blocks(struct inspection *inspection, struct problem *problem)
{
    struct target *target = inspection->target;
    struct heap_layout *layout = &inspection->layout;
    layout->cells = must(calloc(1, sizeof *layout->cells));
    const struct loaded_module *library = NULL;
    FOR_EACH (module, target->modules)
        library = module->raw.flags & GL_MODULE_GLEANER ? module : library;
    bool good = library != NULL ? gleaner_heap_read(layout, target, library, problem)
                                : glibc_heap_read(layout, target, problem);
    return check_loss(target, problem) && good;
}

static size_t read_module(void *inspection, void *to, uintptr_t from, size_t size)
{
    return target_read_constant(((struct inspection *)inspection)->target, to, from, size);
}

static size_t read_block(void *context, void *to, uint32_t block, size_t size)
{
    struct inspection *inspection = context;
    target_read(inspection->target, to, cells_start_of(inspection->layout.cells, block), size);
    return size;
}

static void start_shapes(struct inspection *inspection)
{
    struct gl_shapes *shapes = &inspection->shapes;
    struct gl_range state = inspection->layout.allocator_state;
    *shapes = (struct gl_shapes){.read = read_module,
                                 .read_block = inspection->request->contents ? read_block : NULL,
                                 .source = inspection};
    FOR_EACH (segment, inspection->target->segments) {
        struct gl_range range = segment->range;
        if (gl_range_overlaps(range, state)) {
            gl_shapes_add_module(shapes,
                                 (struct gl_range){range.start, gl_max(range.start, state.start)});
            range.start = gl_min(state.end, range.end);
        }
        gl_shapes_add_module(shapes, range);
    }
}

bool inspection_find_pointers(struct inspection *inspection, struct problem *problem)
{
    struct heap_layout *layout = &inspection->layout;
    start_shapes(inspection);
    /* A heap report counts what its own search reaches, so it needs no marking. */
    packed_graph_init(&inspection->graph, layout->cells->count,
                      inspection->request->command == GL_COMMAND_HEAP ? GL_MARKED : GL_UNMARKED,
                      layout->stacks == NULL ? &inspection->shapes : NULL, &layout->parked);
    pointers_find(inspection->target, layout, &inspection->graph, &inspection->roots);
    return check_loss(inspection->target, problem);
}

static const struct thread *thread_of(const struct target *target, const struct gl_root *root,
                                      uintptr_t at, bool *is_tls)
{
    size_t tls_bytes = 0;
    FOR_EACH (module, target->modules)
        tls_bytes += module->tls_bytes;
    const struct thread *found = NULL;
    FOR_EACH (thread, target->threads) {
        *is_tls = at != 0 &&
                  at + tls_bytes - thread->registers.fs_base < tls_bytes + CONTROL_BLOCK_BYTES &&
                  (root->kind == GL_ROOT_MAPPING || thread->id == root->key);
        if (*is_tls)
            return thread;
        found = thread->id == root->key ? thread : found;
    }
    return found;
}

static void write_root(struct gl_writer *writer, const struct gl_root *root, uintptr_t at)
{
    struct gl_raw_step step = {.kind = GL_STEP_KERNEL, .id = root->key};
    const char *text = root->what ?: "";
    bool is_tls = false;
    const struct thread *thread = root->kind == GL_ROOT_KERNEL || root->kind == GL_ROOT_DATA
                                      ? NULL
                                      : thread_of(named_target, root, at, &is_tls);
    if (thread != NULL) {
        step.kind = root->kind == GL_ROOT_STACK ? GL_STEP_STACK : GL_STEP_REGISTERS;
        step = (struct gl_raw_step){.kind = is_tls ? GL_STEP_TLS : step.kind, .id = thread->id};
        text = thread->name;
    } else if (root->kind == GL_ROOT_DATA) {
        step = (struct gl_raw_step){.kind = GL_STEP_DATA, .address = at};
    } else if (root->kind != GL_ROOT_KERNEL) {
        step = (struct gl_raw_step){.kind = GL_STEP_MAPPING,
                                    .address = root->mapping.start,
                                    .size = root->mapping.end - root->mapping.start};
        const struct mapping *mapping = target_mapping_at(named_target, root->mapping.start);
        text = mapping != NULL ? mapping->name : "";
    }
    gl_writer_record(writer, GL_RECORD_STEP, &step, sizeof step, text, strnlen(text, GL_PAGE));
}

static void write_process(const struct inspection *inspection, struct gl_writer *writer)
{
    const struct target *target = inspection->target;
    const struct heap_layout *layout = &inspection->layout;
    enum gl_stacks_mode stacks = layout->sampled ? GL_STACKS_SAMPLED : GL_STACKS_ALL;
    struct gl_raw_process process = {
        .pid = (uint32_t)target->pid,
        .parent_pid = (uint32_t)target->parent_pid,
        .mode = GL_MODE_REPORT,
        .stacks = (uint8_t)(layout->stacks != NULL ? stacks : GL_STACKS_OFF),
        .unix_time_ns = target->unix_time_ns,
        .uptime_ns = target->uptime_ns,
    };
    gl_writer_record(writer, GL_RECORD_PROCESS, &process, sizeof process, target->program,
                     strlen(target->program));
    FOR_EACH (warning, target->warnings)
        gl_writer_record(writer, GL_RECORD_WARNING, NULL, 0, *warning, strlen(*warning));
    FOR_EACH (module, target->modules)
        gl_writer_record(writer, GL_RECORD_MODULE, &module->raw, sizeof module->raw, module->path,
                         strlen(module->path));
}

bool inspection_write(struct inspection *inspection, int fd, struct problem *problem)
{
    static const struct gl_baseline no_baseline;
    static const struct gl_groups no_groups;
    struct gl_analysis analysis = {
        .graph = &inspection->graph.graph,
        .sampled = inspection->layout.sampled,
        .baseline = &no_baseline,
        .writer = must(gl_writer_open(fd, inspection->layout.stacks)),
        .reclaimed = &no_groups,
        .uses = &no_groups,
        .roots = root_words_visit,
        .root_source = &inspection->roots,
        .write_root = write_root,
    };
    named_target = inspection->target;
    write_process(inspection, analysis.writer);
    if (!inspection->request->contents) {
        cells_free(inspection->layout.cells);
        inspection->layout.cells = NULL;
    }
    struct gl_outcome outcome;
    bool complete = false;
    if (inspection->request->command == GL_COMMAND_HEAP) {
        complete = gl_analyse_heap(&analysis, &outcome);
    } else {
        packed_graph_mark(&inspection->graph, root_words_visit, &inspection->roots);
        complete = gl_analyse_leaks(&analysis, &outcome);
    }
    if (!gl_writer_close(analysis.writer) || !complete)
        return complain(problem, "out of memory, or over the limit on file size");
    return check_loss(inspection->target, problem);
}
