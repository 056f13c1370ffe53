#include "tools/symbols/raw_stacks.h"

#include "tools/io/terminal.h"
#include "tools/symbols/shape_names.h"

#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct raw_stack {
    struct gl_raw_stack raw;
    struct bytes addresses;
    struct shape shape; /* in their place, with GL_STACK_INFERRED */
    const struct stack *resolved;
};

struct call {
    uint64_t address;
    uint32_t generation;
    size_t count;
    const struct frame *frames[];
};

static bool add_module(struct raw_stacks *raw_stacks, const struct record *record,
                       struct problem *problem)
{
    struct module module = {0};
    record_read(record, &module.raw, sizeof module.raw);
    if (module.raw.build_id_size > GL_BUILD_ID_MAX || record->tail.size > PATH_MAX)
        return complain(problem, "damaged report: a module's build id or path is too long");
    if (raw_stacks->module_count == MODULES_MAX)
        return complain(problem, "the report has more than %d modules", MODULES_MAX);
    for (size_t i = 0; i < module.raw.build_id_size; i++)
        snprintf(module.build_id + 2 * i, sizeof "ff", "%02x", module.raw.build_id[i]);
    module.path = must(strndup(record->tail.data, record->tail.size));
    raw_stacks->modules = array_grow(raw_stacks->modules, raw_stacks->module_count, sizeof module);
    raw_stacks->modules[raw_stacks->module_count++] = module;
    return true;
}

static bool add_stack(struct raw_stacks *raw_stacks, const struct record *record,
                      struct problem *problem)
{
    struct raw_stack stack = {.addresses = record->tail};
    record_read(record, &stack.raw, sizeof stack.raw);
    if (stack.raw.flags & GL_STACK_INFERRED
            ? !shape_read(&stack.shape, record->tail)
            : record->tail.size % sizeof(uint64_t) != 0 ||
                  record->tail.size > GL_STACK_FRAMES_MAX * sizeof(uint64_t))
        return complain(problem, "damaged report: stack %u has a wrong length", stack.raw.id);
    raw_stacks->stacks = array_grow(raw_stacks->stacks, raw_stacks->stack_count, sizeof stack);
    raw_stacks->stacks[raw_stacks->stack_count++] = stack;
    return true;
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(((const struct raw_stack *)a)->raw.id, ((const struct raw_stack *)b)->raw.id);
}

bool raw_stacks_read(struct raw_stacks *raw_stacks, struct bytes stream, struct problem *problem)
{
    for (struct record record = {0}; records_next(stream, &record);) {
        if (record.type == GL_RECORD_MODULE && !add_module(raw_stacks, &record, problem))
            return false;
        if (record.type == GL_RECORD_STACK && !add_stack(raw_stacks, &record, problem))
            return false;
    }
    if (raw_stacks->stack_count > 0)
        qsort(raw_stacks->stacks, raw_stacks->stack_count, sizeof *raw_stacks->stacks, compare_ids);
    for (size_t i = 1; i < raw_stacks->stack_count; i++)
        if (raw_stacks->stacks[i].raw.id == raw_stacks->stacks[i - 1].raw.id)
            return complain(problem, "damaged report: stack %u comes twice",
                            raw_stacks->stacks[i].raw.id);
    return true;
}

void raw_stacks_free(struct raw_stacks *raw_stacks)
{
    for (size_t i = 0; i < raw_stacks->module_count; i++)
        free(raw_stacks->modules[i].path);
    free(raw_stacks->modules);
    free(raw_stacks->stacks);
    tdestroy(raw_stacks->calls, free);
}

static bool is_same_code(const struct module *a, const struct module *b)
{
    return a->raw.bias == b->raw.bias && strcmp(a->build_id, b->build_id) == 0 &&
           strcmp(a->path, b->path) == 0 &&
           (*a->build_id != '\0' || a->raw.file_mtime_ns == b->raw.file_mtime_ns);
}

/* NULL if no module was there, or if it is not known which. */
static struct module *module_at(struct raw_stacks *raw_stacks, uint64_t address,
                                uint32_t generation)
{
    struct module *found = NULL;
    for (size_t i = 0; i < raw_stacks->module_count; i++) {
        struct module *module = &raw_stacks->modules[i];
        if (address < module->raw.start || address >= module->raw.end ||
            generation < module->raw.first_generation || generation > module->raw.last_generation)
            continue;
        if (found != NULL && !is_same_code(found, module))
            return NULL;
        found = module;
    }
    return found;
}

static int compare_calls(const void *first, const void *second)
{
    const struct call *a = first;
    const struct call *b = second;
    return a->address != b->address ? COMPARE(a->address, b->address)
                                    : COMPARE(a->generation, b->generation);
}

static const struct call *call_at(struct raw_stacks *raw_stacks, uint64_t address,
                                  uint32_t generation)
{
    struct call key = {.address = address, .generation = generation};
    struct call **known = tfind(&key, &raw_stacks->calls, compare_calls);
    if (known != NULL)
        return *known;
    const struct frame *frames[INLINE_DEPTH_MAX];
    struct module *module = module_at(raw_stacks, address, generation);
    if (module == NULL || (module->raw.flags & GL_MODULE_GLEANER) == 0)
        key.count =
            symbols_code_at(raw_stacks->symbols, raw_stacks->report, module, address, frames);
    struct call *call = must(malloc(sizeof *call + key.count * sizeof(void *)));
    *call = key;
    memcpy(call->frames, frames, key.count * sizeof(void *));
    must(tsearch(call, &raw_stacks->calls, compare_calls));
    return call;
}

static const struct stack *resolve(struct raw_stacks *raw_stacks, const struct raw_stack *raw)
{
    const struct frame *frames[STACK_DEPTH_MAX];
    struct stack stack = {.frames = frames,
                          .truncated = raw->raw.flags & GL_STACK_TRUNCATED,
                          .allocators = raw->raw.flags >> GL_STACK_ALLOCATOR_SHIFT &
                                        ((1U << ALLOCATORS) - 1)};
    for (size_t at = 0; at < raw->addresses.size; at += sizeof(uint64_t)) {
        uint64_t return_address = 0;
        memcpy(&return_address, raw->addresses.data + at, sizeof return_address);
        /* What a call returns to may be on another line, or in another function. */
        const struct call *call = call_at(raw_stacks, return_address - 1, raw->raw.generation);
        if (stack.depth + call->count > STACK_DEPTH_MAX) {
            stack.truncated = true;
            break;
        }
        memcpy(frames + stack.depth, call->frames, call->count * sizeof(void *));
        stack.depth += call->count;
    }
    return report_stack(raw_stacks->report, &stack);
}

static struct raw_stack *find_stack(const struct raw_stacks *raw_stacks, uint32_t id)
{
    struct raw_stack key = {.raw.id = id};
    if (raw_stacks->stack_count == 0)
        return NULL;
    return bsearch(&key, raw_stacks->stacks, raw_stacks->stack_count, sizeof key, compare_ids);
}

static char *name_shape(struct raw_stacks *raw_stacks, const struct shape *shape, bool as_holder)
{
    return shape_name(raw_stacks->symbols, raw_stacks->report,
                      module_at(raw_stacks, shape->raw.pointer, GL_STILL_LOADED), shape, as_holder);
}

static const struct stack *resolve_shape(struct raw_stacks *raw_stacks, const struct shape *shape)
{
    const struct raw_stack *holder =
        shape->raw.holder != GL_NO_STACK ? find_stack(raw_stacks, shape->raw.holder) : NULL;
    char *parts[] = {name_shape(raw_stacks, shape, false),
                     holder != NULL ? name_shape(raw_stacks, &holder->shape, true) : NULL,
                     shape_contents(shape)};
    char *name =
        text_of("%s%s%s%s", parts[0], holder != NULL ? " held by " : "", parts[1] ?: "", parts[2]);
    const struct frame *frame =
        report_frame(raw_stacks->report,
                     &(struct frame){.function = name, .file = "", .module = "", .build_id = ""});
    free(name);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        free(parts[i]);
    return report_stack(raw_stacks->report,
                        &(struct stack){.frames = &frame, .depth = 1, .inferred = true});
}

uint32_t raw_stacks_flags(const struct raw_stacks *raw_stacks, uint32_t id)
{
    const struct raw_stack *raw = find_stack(raw_stacks, id);
    return raw != NULL ? raw->raw.flags : 0;
}

const struct stack *raw_stacks_stack(struct raw_stacks *raw_stacks, uint32_t id,
                                     struct problem *problem)
{
    if (id == GL_NO_STACK)
        return report_stack(raw_stacks->report, &(struct stack){0});
    struct raw_stack *raw = find_stack(raw_stacks, id);
    if (raw == NULL) {
        complain(problem, "damaged report: stack %u is missing", id);
        return NULL;
    }
    if (raw->resolved == NULL)
        raw->resolved = raw->raw.flags & GL_STACK_INFERRED ? resolve_shape(raw_stacks, &raw->shape)
                                                           : resolve(raw_stacks, raw);
    return raw->resolved;
}

char *raw_stacks_data_name(struct raw_stacks *raw_stacks, uint64_t address)
{
    return symbols_data_at(raw_stacks->symbols, raw_stacks->report,
                           module_at(raw_stacks, address, GL_STILL_LOADED), address);
}
