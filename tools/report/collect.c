#include "tools/control.h"
#include "tools/report/read.h"
#include "tools/report/words.h"
#include "tools/terminal.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static void put_json(FILE *stream, pid_t pid, const struct gl_raw_collected *cycle)
{
    json_t *root = must(
        json_pack("{si ss si sI sI sI sI sI sI}", "version", SAVED_VERSION, "kind", "collect",
                  "pid", pid, "unreachable_bytes", (json_int_t)cycle->unreachable.bytes,
                  "unreachable_blocks", (json_int_t)cycle->unreachable.blocks, "reclaimed_bytes",
                  (json_int_t)cycle->reclaimed.bytes, "reclaimed_blocks",
                  (json_int_t)cycle->reclaimed.blocks, "live_bytes", (json_int_t)cycle->live_bytes,
                  "duration_us", (json_int_t)(cycle->duration_ns / 1000)));
    json_dumpf(root, stream, JSON_INDENT(2));
    fputc('\n', stream);
    json_decref(root);
}

static void put_text(FILE *stream, pid_t pid, const struct gl_raw_collected *cycle)
{
    fprintf(stream, "process %d ran a cycle in %.1f ms\n", pid, (double)cycle->duration_ns / 1e6);
    fprintf(stream, "  unreachable  %s\n", amount_phrase(cycle->unreachable).text);
    fprintf(stream, "  reclaimed    %s\n", amount_phrase(cycle->reclaimed).text);
    fprintf(stream, "  live         %s\n", counted(cycle->live_bytes, "byte").text);
}

static int command_collect(int argc, char **argv)
{
    struct arguments arguments;
    arguments_parse(&arguments, argc, argv);
    pid_t pid = control_pid_operand(&arguments);
    FILE *stream = output_open(&arguments);
    progress("waiting for process %d", pid);
    struct bytes reply;
    struct problem problem;
    if (!control_request(pid, GL_COMMAND_COLLECT, &reply, &problem))
        fail(EXIT_ERROR, "%s", problem.text);
    struct record record = {0};
    if (!records_find(reply, GL_RECORD_COLLECTED, &record))
        fail(EXIT_ERROR, "process %d did not say how the cycle went", pid);
    struct gl_raw_collected cycle;
    record_read(&record, &cycle, sizeof cycle);
    free(reply.data);

    progress_clear();
    if (strcmp(arguments.format, "json") == 0)
        put_json(stream, pid, &cycle);
    else
        put_text(stream, pid, &cycle);
    output_close(stream);
    return EXIT_SUCCESS;
}

COMMAND(collect, .rank = 70, .usage = "[FLAG]... PID", .summary = "run one cycle now",
        .description = "Has a running process collect, waits for the cycle to end, and prints what "
                       "it found. Only mode=collect reclaims. Exits 1 if the cycle was abandoned.",
        .formats = "text|json", .run = command_collect);
