#include "pprof.pb-c.h"
#include "tools/formats/write.h"
#include "tools/io/terminal.h"
#include "tools/report/frames.h"
#include "tools/report/phrases.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Every profile of a kind has the same columns, or pprof would refuse to merge them. */
enum { COLUMNS = 4 };
static const char *const column_names[REPORT_KINDS][COLUMNS] = {
    {"leaked_objects", "leaked_space", "growth_objects", "growth_space"},
    {"inuse_objects", "inuse_space", "growth_objects", "growth_space"},
    {"alloc_objects", "alloc_space", "young_objects", "young_space"},
};
static const size_t column_of_measure[MEASURES] = {
    [BY_BLOCKS] = 0, [BY_BYTES] = 1, [BY_YOUNG] = 2, [BY_GROWTH] = 3};

struct builder {
    Pprof__Profile profile;
    struct arena memory;
    json_t *strings, *mappings, *functions; /* from a key to its index or id */
    uint64_t *locations;                    /* by frame id */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `initial` is a list in braces. */
#define NEW(builder, type, initial) \
    ((type *)arena_copy(&(builder)->memory, &(type)initial, sizeof(type)))
/* NOLINTEND(bugprone-macro-parentheses) */

#define APPEND(builder, field, value)                                                        \
    ((builder)->profile.field =                                                              \
         array_grow((builder)->profile.field, (builder)->profile.n_##field, sizeof(void *)), \
     (builder)->profile.field[(builder)->profile.n_##field++] = (value))

static void *new_words(struct builder *builder, size_t count)
{
    return arena_alloc(&builder->memory, count * sizeof(uint64_t));
}

/* Numbers keys from 0 in order of first use. */
static size_t number_of(json_t *table, const char *key)
{
    const json_t *known = json_object_get(table, key);
    if (known != NULL)
        return (size_t)json_integer_value(known);
    size_t number = json_object_size(table);
    json_object_set_new_nocheck(table, key, json_integer((json_int_t)number));
    return number;
}

static size_t number_of_pair(json_t *table, int64_t first, int64_t second)
{
    char key[48];
    snprintf(key, sizeof key, "%ld %ld", first, second);
    return number_of(table, key);
}

/* pprof prints names to the terminal as they are, so control characters are escaped here. */
static int64_t intern(struct builder *builder, const char *text)
{
    size_t index = number_of(builder->strings, text);
    if (index == builder->profile.n_strings) {
        char *escaped = NULL;
        size_t size = 0;
        FILE *stream = must(open_memstream(&escaped, &size));
        put_untrusted(stream, text);
        fclose(stream);
        APPEND(builder, strings, arena_copy(&builder->memory, escaped, size + 1));
        free(escaped);
    }
    return (int64_t)index;
}

static uint64_t mapping_of(struct builder *builder, const struct frame *frame)
{
    int64_t path = intern(builder, frame->module);
    int64_t build_id = intern(builder, frame->build_id);
    uint64_t id = number_of_pair(builder->mappings, path, build_id) + 1;
    if (id > builder->profile.n_mappings) {
        Pprof__Mapping *mapping = NEW(builder, Pprof__Mapping, PPROF__MAPPING__INIT);
        mapping->id = id;
        mapping->limit = UINT64_C(1) << 47; /* addresses are offsets, so all start at 0 */
        mapping->path = path;
        mapping->build_id = build_id;
        /* Keeps pprof from looking for the binary, which may have been replaced. */
        mapping->has_functions = mapping->has_files = true;
        mapping->has_lines = mapping->has_inlined_frames = true;
        APPEND(builder, mappings, mapping);
    }
    return id;
}

static uint64_t function_of(struct builder *builder, const struct frame *frame)
{
    char *text = frame_name(frame);
    int64_t name = intern(builder, text);
    free(text);
    int64_t file = intern(builder, frame->file);
    uint64_t id = number_of_pair(builder->functions, name, file) + 1;
    if (id > builder->profile.n_functions) {
        Pprof__Function *function = NEW(builder, Pprof__Function, PPROF__FUNCTION__INIT);
        function->id = id;
        function->name = function->system_name = name;
        function->file = file;
        APPEND(builder, functions, function);
    }
    return id;
}

static uint64_t add_location(struct builder *builder, const struct frame *frame)
{
    Pprof__Line *line = NEW(builder, Pprof__Line, PPROF__LINE__INIT);
    line->function_id = function_of(builder, frame);
    line->line = frame->line;
    Pprof__Location *location = NEW(builder, Pprof__Location, PPROF__LOCATION__INIT);
    location->id = builder->profile.n_locations + 1;
    location->mapping_id = mapping_of(builder, frame);
    location->address = frame->offset;
    location->lines = new_words(builder, 1);
    location->lines[location->n_lines++] = line;
    APPEND(builder, locations, location);
    return location->id;
}

/* pprof charges the innermost frame, so that should be the user's. */
static void set_locations(struct builder *builder, Pprof__Sample *sample,
                          const struct report_entry *entry, bool unfolded)
{
    sample->location_ids = new_words(builder, entry->stack->depth + 1);
    size_t first = unfolded ? 0 : stack_library_depth(entry->stack);
    for (size_t i = first; i < entry->stack->depth; i++) {
        const struct frame *frame = entry->stack->frames[i];
        if (builder->locations[frame->id] == 0)
            builder->locations[frame->id] = add_location(builder, frame);
        sample->location_ids[sample->n_location_ids++] = builder->locations[frame->id];
    }
    if (entry->stack->depth == 0) {
        struct phrase name = stackless_phrase(entry);
        struct frame stand_in = {.function = name.text, .file = "", .module = "", .build_id = ""};
        sample->location_ids[sample->n_location_ids++] = add_location(builder, &stand_in);
    }
}

static void add_label(struct builder *builder, Pprof__Sample *sample, const char *key,
                      const char *text)
{
    Pprof__Label *label = NEW(builder, Pprof__Label, PPROF__LABEL__INIT);
    label->key = intern(builder, key);
    label->text = intern(builder, text);
    sample->labels[sample->n_labels++] = label;
}

static void add_sample(struct builder *builder, const struct report *report,
                       const struct report_entry *entry)
{
    enum { LABELS_MAX = 3 };
    const struct figures *figures = &entry->figures;
    int64_t values[COLUMNS] = {(int64_t)figures->amount.blocks, (int64_t)figures->amount.bytes,
                               (int64_t)figures->young.blocks, (int64_t)figures->young.bytes};
    if (report->has_previous) {
        values[2] = values[0] - (int64_t)figures->previous.blocks;
        values[3] = values[1] - (int64_t)figures->previous.bytes;
    }
    Pprof__Sample *sample = NEW(builder, Pprof__Sample, PPROF__SAMPLE__INIT);
    sample->values = arena_copy(&builder->memory, values, sizeof values);
    sample->n_values = COLUMNS;
    set_locations(builder, sample, entry, report->unfolded);
    sample->labels = new_words(builder, LABELS_MAX);
    if (report->kind == REPORT_LEAKS)
        add_label(builder, sample, "kind", leak_kind_names[entry->kind]);
    if (entry->held_by.count > 0)
        add_label(builder, sample, "root", entry->held_by.items[0]);
    if (figures->estimated)
        add_label(builder, sample, "estimated", "true");
    APPEND(builder, samples, sample);
}

static Pprof__ValueType *value_type(struct builder *builder, const char *name, const char *unit)
{
    Pprof__ValueType *type = NEW(builder, Pprof__ValueType, PPROF__VALUE_TYPE__INIT);
    type->name = intern(builder, name);
    type->unit = intern(builder, unit);
    return type;
}

static void add_summary(struct builder *builder, const struct report *report)
{
    Pprof__Profile *profile = &builder->profile;
    const char *const *names = column_names[report->kind];
    for (size_t i = 0; i < COLUMNS; i++)
        APPEND(builder, sample_types, value_type(builder, names[i], i % 2 ? "bytes" : "count"));
    profile->default_sample_type = intern(builder, names[column_of_measure[report->order]]);
    profile->period_type = value_type(builder, "space", "bytes");
    profile->period = (int64_t)report->sample_bytes;
    profile->time_ns = (int64_t)(report->time_ms * 1000000);

    char *headline = report_headline(report);
    APPEND(builder, comments, intern(builder, headline));
    free(headline);
    char **notes = report_notes(report);
    for (char **note = notes; *note != NULL; note++)
        APPEND(builder, comments, intern(builder, *note));
    notes_free(notes);
    char *appendix = report_appendix(report, true), *rest = NULL;
    for (char *line = strtok_r(appendix, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *comment = text_of("# %s", line);
        APPEND(builder, comments, intern(builder, comment));
        free(comment);
    }
    free(appendix);
}

/* An entry that is in use becomes a comment, since a sample would count as a leak. pprof shows a
 * comment that starts with # only under -comments. */
static void add_in_use(struct builder *builder, const struct report_entry *entry)
{
    char *comment = NULL, *title = in_use_title(entry);
    size_t size = 0;
    FILE *stream = must(open_memstream(&comment, &size));
    fprintf(stream, "# %s: %s", title, entry->stack->depth > 0 ? "" : stackless_phrase(entry).text);
    for (size_t i = 0; i < entry->stack->depth; i++) {
        char *label = frame_label(entry->stack->frames[i]);
        fprintf(stream, "%s%s", i > 0 ? " < " : "", label);
        free(label);
    }
    fclose(stream);
    APPEND(builder, comments, intern(builder, comment));
    free(comment);
    free(title);
}

static void put_gzipped(FILE *stream, uint8_t *bytes, size_t size)
{
    enum { GZIP_WRAPPER = 16, MEMORY_LEVEL = 8 };
    z_stream zip = {.next_in = bytes, .avail_in = (uInt)size};
    if (deflateInit2(&zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
                     MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        fail(EXIT_ERROR, "out of memory");
    zip.avail_out = (uInt)deflateBound(&zip, size);
    uint8_t *packed = zip.next_out = must(malloc(zip.avail_out));
    if (deflate(&zip, Z_FINISH) != Z_STREAM_END)
        fail(EXIT_ERROR, "cannot compress the profile");
    fwrite(packed, 1, zip.total_out, stream);
    deflateEnd(&zip);
    free(packed);
}

static void builder_free(struct builder *builder)
{
    Pprof__Profile *profile = &builder->profile;
    void *arrays[] = {profile->sample_types, profile->samples,   profile->mappings,
                      profile->locations,    profile->functions, profile->strings,
                      profile->comments,     builder->locations};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
    json_decref(builder->strings);
    json_decref(builder->mappings);
    json_decref(builder->functions);
    arena_free(&builder->memory);
}

void write_pprof(FILE *stream, const struct report *report)
{
    struct builder builder = {.profile = PPROF__PROFILE__INIT,
                              .strings = must(json_object()),
                              .mappings = must(json_object()),
                              .functions = must(json_object()),
                              .locations = must(calloc(report->frame_count + 1, sizeof(uint64_t)))};
    intern(&builder, ""); /* the format reserves index 0 for it */
    /* pprof names the profile after the first mapping. */
    mapping_of(&builder, &(struct frame){.module = report->program, .build_id = ""});
    add_summary(&builder, report);
    for (size_t i = 0; i < report->entry_count; i++)
        add_sample(&builder, report, report->entries[i]);
    if (report->in_use_count > 0)
        APPEND(&builder, comments, intern(&builder, in_use_reason));
    for (size_t i = 0; i < report->in_use_count; i++)
        add_in_use(&builder, report->in_use[i]);

    uint8_t *bytes = must(malloc(pprof__profile__get_packed_size(&builder.profile)));
    put_gzipped(stream, bytes, pprof__profile__pack(&builder.profile, bytes));
    free(bytes);
    builder_free(&builder);
}
