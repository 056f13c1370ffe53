/* collect_command.c - gleaner collect. */
#include "tools/commands/collect_command.h"

#include "scan/options/options.h"
#include "tools/cli/arguments.h"
#include "tools/control/client.h"
#include "tools/formats/read.h"
#include "tools/io/terminal.h"
#include "tools/report/phrases.h"
#include "tools/stats/document.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

struct collection {
    pid_t pid;
    enum gl_mode mode;
    struct gl_raw_collected cycle;
    char *store_fault; /* or NULL */
};

static json_t *document_of(const struct collection *done)
{
    const struct gl_raw_collected *cycle = &done->cycle;
    json_t *root = must(json_pack(
        "{si ss si sI sI sI sI sI sI so* sI sI}", "version", SAVED_VERSION, "kind", "collect",
        "pid", done->pid, "unreachable_bytes", (json_int_t)cycle->unreachable.bytes,
        "unreachable_blocks", (json_int_t)cycle->unreachable.blocks, "reclaimed_bytes",
        (json_int_t)cycle->reclaimed.bytes, "reclaimed_blocks", (json_int_t)cycle->reclaimed.blocks,
        "parked_bytes", (json_int_t)cycle->parked_bytes, "evicted_bytes",
        (json_int_t)cycle->evicted_bytes, "store_fault", json_string(done->store_fault),
        "live_bytes", (json_int_t)cycle->live_bytes, "duration_us",
        (json_int_t)(cycle->duration_ns / 1000)));
    json_object_set_new(root, "mode", json_string(gl_mode_name(done->mode)));
    return root;
}

static uint64_t figure(const json_t *document, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(document, key));
}

void collection_write_text(FILE *stream, const json_t *document)
{
    const char *mode = string_at(document, "mode"), *fault = string_at(document, "store_fault");
    bool parks = strcmp(mode, "park") == 0 || strcmp(mode, "audit") == 0 ||
                 figure(document, "parked_bytes") > 0;
    struct gl_amount unreachable = {figure(document, "unreachable_bytes"),
                                    figure(document, "unreachable_blocks")};
    struct gl_amount reclaimed = {figure(document, "reclaimed_bytes"),
                                  figure(document, "reclaimed_blocks")};
    fprintf(stream, "process %lu ran a cycle in %.1f ms\n", figure(document, "pid"),
            number_at(document, "duration_us") / 1e3);
    fprintf(stream, "  unreachable  %s%s\n", amount_phrase(unreachable).text,
            parks ? ", newly parked" : "");
    fprintf(stream, "  reclaimed    %s\n", amount_phrase(reclaimed).text);
    if (parks)
        fprintf(stream, "  parked       %s in all, of which %s are in the store\n",
                counted(figure(document, "parked_bytes"), "byte").text,
                grouped(figure(document, "evicted_bytes")).text);
    fprintf(stream, "  live         %s\n", counted(figure(document, "live_bytes"), "byte").text);
    if (*fault != '\0') {
        fputs("Leaked memory stays in RAM: ", stream);
        put_untrusted(stream, fault);
        fputc('\n', stream);
    }
}

static struct collection read_reply(pid_t pid, struct bytes reply)
{
    struct collection done = {.pid = pid};
    struct record outcome = {0}, process = {0}, warning = {0};
    if (!records_find(reply, GL_RECORD_COLLECTED, &outcome))
        fail(EXIT_ERROR, "process %d did not say how the cycle went", pid);
    record_read(&outcome, &done.cycle, sizeof done.cycle);
    if (records_find(reply, GL_RECORD_PROCESS, &process)) {
        struct gl_raw_process raw;
        record_read(&process, &raw, sizeof raw);
        done.mode = raw.mode;
    }
    if (records_find(reply, GL_RECORD_WARNING, &warning))
        done.store_fault = must(strndup(warning.tail.data, warning.tail.size));
    return done;
}

static int command_collect(int argc, char **argv)
{
    struct arguments arguments;
    arguments_parse(&arguments, argc, argv);
    pid_t pid = arguments_pid(&arguments);
    FILE *stream = output_open(&arguments);
    progress("waiting for process %d", pid);
    struct bytes reply;
    struct problem problem;
    if (!control_request(pid, GL_COMMAND_COLLECT, &reply, &problem))
        fail(EXIT_ERROR, "%s", problem.text);
    struct collection done = read_reply(pid, reply);
    free(reply.data);

    progress_clear();
    json_t *document = document_of(&done);
    if (strcmp(arguments.format, "json") == 0) {
        json_dumpf(document, stream, JSON_INDENT(2));
        fputc('\n', stream);
    } else {
        collection_write_text(stream, document);
    }
    json_decref(document);
    free(done.store_fault);
    output_close(stream);
    return EXIT_SUCCESS;
}

COMMAND(collect, .rank = 70, .usage = "[FLAG]... PID", .summary = "run one cycle now",
        .description = "Has a running process collect, waits for the cycle to end, and prints what "
                       "it found and what it gave back. Exits 1 if the cycle was abandoned.",
        .formats = "text|json", .run = command_collect);
