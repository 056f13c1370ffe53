/* SARIF 2.1.0: a result for each bug, at the line to blame. */
#include "tools/formats/write.h"
#include "tools/io/terminal.h"
#include "tools/report/frames.h"
#include "tools/report/phrases.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Frees `text`. In a message, brackets would make a link and braces a placeholder. */
static json_t *message_json(char *text)
{
    char *escaped = must(malloc(2 * strlen(text) + 1)), *end = escaped;
    for (const char *at = text; *at != '\0'; at++) {
        if (strchr("[]\\", *at) != NULL)
            *end++ = '\\';
        else if (*at == '{' || *at == '}')
            *end++ = *at;
        *end++ = *at;
    }
    json_t *message = json_pack("{ss%}", "text", escaped, (size_t)(end - escaped));
    free(escaped);
    free(text);
    return message;
}

static json_t *uri_json(const char *path)
{
    char *uri = must(malloc(sizeof "file://" + 3 * strlen(path)));
    char *end = stpcpy(uri, *path == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at != '\0'; at++) {
        bool plain = (isascii(*at) && isalnum(*at)) || strchr("/-._~", *at) != NULL;
        end += snprintf(end, sizeof "%FF", plain ? "%c" : "%%%02X", *at);
    }
    json_t *string = json_string(uri);
    free(uri);
    return string;
}

static json_t *location_json(const struct frame *frame)
{
    char *name = frame_short_name(frame);
    json_t *location = must(json_pack("{s[{ss}]}", "logicalLocations", "fullyQualifiedName", name));
    free(name);
    const char *path = frame->line > 0 ? frame->file : frame->module;
    if (*path == '\0')
        return location;
    json_t *region =
        frame->line > 0 ? json_pack("{sI}", "startLine", (json_int_t)frame->line) : NULL;
    json_object_set_new(
        location, "physicalLocation",
        json_pack("{s{so} so*}", "artifactLocation", "uri", uri_json(path), "region", region));
    return location;
}

static json_t *result_json(const struct report *report, const struct bug *bug)
{
    const struct stack *stack = bug->root->stack;
    struct gl_amount amount = bug->total.amount;
    bool resource = bug->root->is_resource;
    char *label = entry_label(bug->root), *title = bug_title(report, bug);
    json_t *result = must(json_pack(
        "{ss ss so s{ss sI sI}}", "ruleId", resource ? "resource" : "leak", "level",
        resource && !report->strict ? "warning" : "error", "message",
        message_json(text_of("%s: %s", title, label)), "properties", "kind", bug_kind_name(bug),
        "bytes", (json_int_t)amount.bytes, "blocks", (json_int_t)amount.blocks));
    free(title);
    free(label);
    if (stack->depth == 0)
        return result;
    json_t *frames = must(json_array());
    for (size_t i = 0; i < stack->depth; i++)
        json_array_append_new(frames,
                              json_pack("{so}", "location", location_json(stack->frames[i])));
    json_object_set_new(result, "locations", json_pack("[o]", location_json(stack_site(stack))));
    json_object_set_new(result, "stacks", json_pack("[{so}]", "frames", frames));
    return result;
}

static json_t *invocation_json(const struct report *report)
{
    json_t *notices = must(json_array());
    json_array_append_new(notices, json_pack("{ss so}", "level", "note", "message",
                                             message_json(report_headline(report))));
    for (size_t i = 0; i < report->warnings.count; i++)
        json_array_append_new(notices,
                              json_pack("{ss so}", "level", "warning", "message",
                                        message_json(must(strdup(report->warnings.items[i])))));
    for (size_t i = 0; i < report->process_count; i++) {
        if (*report->processes[i].unchecked == '\0')
            continue;
        char *phrase = unchecked_phrase(&report->processes[i]);
        json_array_append_new(notices,
                              json_pack("{ss so}", "level", "warning", "message",
                                        message_json(text_of("Not checked: %s.", phrase))));
        free(phrase);
    }
    char *tables = report_appendix(report, false);
    if (*tables != '\0')
        json_array_append_new(
            notices, json_pack("{ss so}", "level", "note", "message", message_json(tables)));
    else
        free(tables);
    return json_pack("{sb so}", "executionSuccessful", true, "toolExecutionNotifications", notices);
}

void write_sarif(FILE *stream, const struct report *report)
{
    struct bugs bugs = bugs_of(report, report->entries, report->entry_count);
    json_t *results = must(json_array());
    for (size_t i = 0; i < bugs.count; i++)
        json_array_append_new(results, result_json(report, &bugs.items[i]));
    for (size_t i = 0; i < report->resource_count; i++)
        json_array_append_new(
            results, result_json(report, &(struct bug){.root = report->resources[i],
                                                       .total = report->resources[i]->figures}));
    bugs_free(&bugs);
    json_t *driver =
        json_pack("{ss s[{ss s{ss}} {ss s{ss}}]}", "name", "gleaner", "rules", "id", "leak",
                  "shortDescription", "text", "Memory that nothing points to was never freed.",
                  "id", "resource", "shortDescription", "text",
                  "A mapping, thread or descriptor was not released.");
    json_t *log =
        must(json_pack("{ss s[{s{so} s[o] so}]}", "version", "2.1.0", "runs", "tool", "driver",
                       driver, "invocations", invocation_json(report), "results", results));
    json_dumpf(log, stream, JSON_COMPACT | JSON_ENSURE_ASCII);
    fputc('\n', stream);
    json_decref(log);
}
