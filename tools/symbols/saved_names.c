/* Works on the JSON rather than on a report, whose reader then merges the stacks that turn out to
 * be on the same lines. */
#include "tools/symbols/saved_names.h"

#include "tools/io/terminal.h"
#include "tools/report/frames.h"
#include "tools/report/phrases.h"

#include <stdlib.h>
#include <string.h>

struct renaming {
    struct symbols *symbols;
    struct report *scratch; /* owns the frames, and gathers the warnings */
    json_t *modules;        /* the first frame of each module that was found, by its file name */
    size_t wanting, improved;
};

static const char *text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

/* Returns false unless the frame has a build id. The caller frees the path if it does. */
static bool module_of(const json_t *frame, struct module *module)
{
    const char *id = text_in(frame, "build_id");
    size_t digits = strspn(id, "0123456789abcdef");
    if (digits == 0 || digits % 2 != 0 || digits >= sizeof module->build_id || id[digits] != '\0')
        return false;
    *module = (struct module){.raw.build_id_size = (uint32_t)digits / 2,
                              .path = must(strdup(text_in(frame, "module")))};
    memcpy(module->build_id, id, digits);
    for (size_t i = 0; i < digits / 2; i++)
        module->raw.build_id[i] = (uint8_t)strtoul((char[]){id[2 * i], id[2 * i + 1], 0}, NULL, 16);
    return true;
}

/* Appends what `saved` turns into, and returns true, if that says more than it does. */
static bool improve_frame(struct renaming *renaming, json_t *saved, json_t *stack, size_t room)
{
    struct module module;
    if (json_integer_value(json_object_get(saved, "line")) != 0 ||
        json_is_true(json_object_get(saved, "inlined")) || !module_of(saved, &module))
        return false;
    renaming->wanting++;
    const struct frame *frames[INLINE_DEPTH_MAX];
    size_t count = 0;
    if (symbols_have(renaming->symbols, &module)) {
        json_object_set(renaming->modules, basename(module.path), saved);
        count = symbols_code_at(renaming->symbols, renaming->scratch, &module,
                                strtoull(text_in(saved, "offset"), NULL, 16), frames);
    }
    free(module.path);
    if (count == 0 || count > room ||
        (frames[0]->line == 0 && (*frames[0]->function == '\0' || *text_in(saved, "function"))))
        return false;
    for (size_t i = 0; i < count; i++) {
        json_t *frame = must(json_copy(saved));
        json_object_update_new(frame,
                               json_pack("{ss ss sI sb}", "function", frames[i]->function, "file",
                                         frames[i]->file, "line", (json_int_t)frames[i]->line,
                                         "inlined", frames[i]->inlined));
        json_object_set_new(frame, "symbol", json_string(frames[i]->symbol));
        json_array_append_new(stack, frame);
    }
    renaming->improved++;
    return true;
}

static void name_stack(struct renaming *renaming, json_t *stack)
{
    json_t *saved = must(json_copy(stack));
    json_array_clear(stack);
    bool follows_inlined = false; /* Then its inlined calls are known already. */
    for (size_t i = 0, depth = json_array_size(saved); i < depth; i++) {
        json_t *frame = json_array_get(saved, i);
        size_t taken = json_array_size(stack) + depth - i - 1;
        if (follows_inlined || taken >= STACK_DEPTH_MAX ||
            !improve_frame(renaming, frame, stack, STACK_DEPTH_MAX - taken))
            json_array_append(stack, frame);
        follows_inlined = json_is_true(json_object_get(frame, "inlined"));
    }
    json_decref(saved);
}

/* A step that ends "MODULE+0xOFFSET" after `opening`: returns that part, or NULL. */
static const char *place_in(const struct renaming *renaming, const char *step, const char *opening,
                            struct module *module, uint64_t *offset)
{
    const char *place = strstr(step, opening);
    const char *plus = strrchr(step, '+');
    if (place == NULL || plus == NULL || plus < place || strncmp(plus, "+0x", 3) != 0)
        return NULL;
    place += strlen(opening);
    char *end = NULL;
    *offset = strtoull(plus, &end, 16);
    const json_t *frame = json_object_getn(renaming->modules, place, (size_t)(plus - place));
    return *end == '\0' && module_of(frame, module) ? place : NULL;
}

static void name_step(struct renaming *renaming, json_t *step)
{
    const char *text = json_string_value(step) ?: "";
    struct module module = {0};
    uint64_t offset = 0;
    char *named = NULL;
    const char *place = place_in(renaming, text, "block from ", &module, &offset);
    if (place != NULL) {
        const struct frame *frames[INLINE_DEPTH_MAX];
        struct stack stack = {.frames = frames};
        stack.depth =
            symbols_code_at(renaming->symbols, renaming->scratch, &module, offset, frames);
        char *label = frame_label(stack_site(&stack));
        named = text_of("%.*s%s", (int)(place - text), text, label);
        free(label);
    } else if (place_in(renaming, text, "data at ", &module, &offset) != NULL) {
        named = symbols_data_at(renaming->symbols, renaming->scratch, &module, offset);
    }
    if (named != NULL)
        json_string_set(step, report_string(renaming->scratch, named));
    free(named);
    free(module.path);
}

static void name_path(struct renaming *renaming, json_t *steps)
{
    for (size_t i = 0; i < json_array_size(steps); i++)
        name_step(renaming, json_array_get(steps, i));
}

static bool is_outdated(const struct renaming *renaming, const char *warning)
{
    const char *name = NULL;
    json_t *frame = NULL;
    json_object_foreach(renaming->modules, name, frame)
    {
        const char *path = text_in(frame, "module");
        if (strncmp(warning, path, strlen(path)) == 0 && warning[strlen(path)] == ' ')
            return true;
    }
    return false;
}

/* A warning that begins with a module's path is about its names, which are now as found here. */
static void drop_outdated(struct renaming *renaming, json_t *warnings)
{
    for (size_t i = json_array_size(warnings); i-- > 0;)
        if (is_outdated(renaming, json_string_value(json_array_get(warnings, i)) ?: ""))
            json_array_remove(warnings, i);
}

/* NOLINTNEXTLINE(misc-no-recursion): jansson bounds the depth */
static void for_each_list(struct renaming *renaming, json_t *value, const char *wanted,
                          void (*visit)(struct renaming *, json_t *list))
{
    for (size_t i = 0; i < json_array_size(value); i++)
        for_each_list(renaming, json_array_get(value, i), wanted, visit);
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(value, key, member)
    {
        if (json_is_array(member) && strcmp(key, wanted) == 0)
            visit(renaming, member);
        else
            for_each_list(renaming, member, wanted, visit);
    }
}

bool name_saved_report(struct symbols *symbols, json_t *document)
{
    struct renaming renaming = {
        .symbols = symbols, .scratch = report_new(REPORT_LEAKS), .modules = must(json_object())};
    for_each_list(&renaming, document, "stack", name_stack);
    for_each_list(&renaming, document, "held_by", name_path);
    for_each_list(&renaming, document, "warnings", drop_outdated);
    if (json_object_get(document, "warnings") == NULL)
        json_object_set_new(document, "warnings", json_array());
    for (size_t i = 0; i < renaming.scratch->warnings.count; i++)
        json_array_append_new(json_object_get(document, "warnings"),
                              json_string(renaming.scratch->warnings.items[i]));
    json_decref(renaming.modules);
    report_free(renaming.scratch);
    return renaming.wanting == 0 || renaming.improved > 0;
}
