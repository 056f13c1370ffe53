#include "tools/commands/launched.h"

#include "scan/options/quantity.h"
#include "scan/os/sys.h"
#include "tools/control/processes.h"
#include "tools/io/records.h"
#include "tools/io/terminal.h"
#include "tools/launch/census.h"
#include "tools/launch/scratch.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define LOOK_AGAIN_NS (50 * GL_MS)

struct look {
    struct launched *launched;
    const char *key, *directory, *census_path;
    json_t *files; /* those that are whole, by path: {id, fault} */
    bool pending;  /* some process may yet leave its file */
};

/* Returns NULL for a file that is cut short or not final, since its process may be writing it. */
static json_t *examine(const struct look *look, const char *path)
{
    struct bytes content;
    struct problem problem = {""};
    if (!input_read_file(path, STREAM_LIMIT_MIB, &content, &problem))
        return json_pack("{ss}", "fault", report_string(look->launched->texts, problem.text));
    struct gl_raw_process raw = {0};
    struct record record = {0};
    enum stream_state state = STREAM_WHOLE;
    if (strcmp(look->key, "dump") != 0) {
        json_t *document = json_loadb(content.data, content.size, 0, NULL);
        bool final = document != NULL && !json_is_string(json_object_get(document, "unfinished"));
        state = final ? STREAM_WHOLE : STREAM_CUT;
        json_decref(document);
    } else if ((state = records_check(content, &problem)) == STREAM_WHOLE &&
               records_find(content, GL_RECORD_PROCESS, &record)) {
        record_read(&record, &raw, sizeof raw);
    }
    free(content.data);
    const char *fault = raw.unseen ? "it has its own allocator, and never called gleaner's malloc"
                                   : report_string(look->launched->texts, problem.text);
    return state == STREAM_CUT ? NULL
                               : json_pack("{sI ss}", "id", (json_int_t)raw.id, "fault", fault);
}

/* A file that has no id goes by its pid. */
static struct member *author_of(struct census *census, const char **paths, pid_t pid, uint64_t id)
{
    for (size_t i = 0; i < census->count; i++) {
        struct member *member = &census->members[i];
        if (paths[i] == NULL && (id != 0 ? member->id == id : member->pid == pid))
            return member;
    }
    return paths[0] == NULL && census->members[0].id == 0 && census->members[0].pid == pid
               ? census->members
               : census_add(census, pid);
}

/* The pid by which this process knows it, or 0 if it is not running. */
static pid_t outer_pid(const struct member *member, const struct process *running, size_t count)
{
    for (size_t i = 0; !member->ended && i < count; i++) {
        uint64_t namespace = 0;
        if (running[i].inner_pid == member->pid &&
            (member->pid_namespace == 0 ||
             (namespace = process_file_id(running[i].pid, "ns/pid")) == member->pid_namespace ||
             namespace == 0))
            return running[i].pid;
    }
    return 0;
}

static void add(struct launched *launched, const struct member *member, const char *path,
                const char *unchecked, bool unheard)
{
    struct report *texts = launched->texts;
    launched->processes =
        array_grow(launched->processes, launched->count, sizeof *launched->processes);
    launched->processes[launched->count++] = (struct launched_process){
        .row = {.program = report_string(texts, member->program),
                .command = report_string(texts, member->command),
                .pid = (uint64_t)member->pid,
                .parent_pid = (uint64_t)member->parent_pid,
                .unchecked = report_string(texts, unchecked)},
        .path = path != NULL ? arena_copy(&texts->memory, path, strlen(path) + 1) : NULL,
        .original = member->original && !unheard};
}

static void add_silent(struct look *look, struct member *member, const struct process *running,
                       size_t running_count)
{
    member_conclude(member, look->launched->count == 0);
    pid_t pid = outer_pid(member, running, running_count);
    char *excuse = pid != 0 ? text_of("it is still running; --wait=TIME waits longer, and 'gleaner "
                                      "leaks --tree %d' asks it",
                                      pid)
                            : member_excuse(member);
    look->pending |= pid != 0;
    if (excuse != NULL)
        add(look->launched, member, NULL, excuse, false);
    free(excuse);
}

static void look_round(struct look *look)
{
    struct launched *launched = look->launched;
    /* In this order, a process that is not seen running has its file listed, and the children of
     * one whose file is listed are in the census. */
    struct census early = census_read(look->census_path, &launched->outcome);
    struct process *running = NULL;
    size_t running_count = early.count > 1 ? process_list(&running) : 0;

    struct scratch_file *files = NULL;
    size_t file_count = scratch_list(look->directory, look->key, launched->outcome.pid, &files);
    struct census census = census_read(look->census_path, &launched->outcome);
    look->pending = census.count > early.count;
    const char **paths = must(calloc(census.count + file_count, sizeof *paths));
    for (size_t i = 0; i < file_count; i++) {
        const char *path = files[i].path;
        if (json_object_get(look->files, path) == NULL)
            json_object_set_new_nocheck(look->files, path, examine(look, path));
        const json_t *file = json_object_get(look->files, path);
        uint64_t id = (uint64_t)json_integer_value(json_object_get(file, "id"));
        struct member *author = file != NULL ? author_of(&census, paths, files[i].pid, id) : NULL;
        if (author != NULL)
            paths[author - census.members] = path;
    }
    launched->count = 0;
    for (size_t i = 0; i < census.count; i++) {
        struct member *member = &census.members[i];
        const json_t *file = paths[i] != NULL ? json_object_get(look->files, paths[i]) : NULL;
        if (file != NULL)
            add(launched, member, paths[i], json_string_value(json_object_get(file, "fault")),
                false);
        else
            add_silent(look, member, running, running_count);
    }
    for (size_t i = 0; i < census.count; i++) {
        if (census.members[i].unheard_forks > 0)
            add(launched, &census.members[i], NULL,
                "it forked a child that was never heard from, unless the fork failed", true);
        look->pending |= census.members[i].unheard_forks > 0;
    }
    free(paths);
    free(running);
    scratch_list_free(files, file_count);
    census_free(&census);
    census_free(&early);
}

static uint64_t read_patience(const struct arguments *arguments)
{
    const char *text = arguments_flag(arguments, "wait");
    uint64_t patience_ns = 2 * GL_SECOND;
    if (text != NULL && !gl_parse_time(text, GL_SECOND, &patience_ns))
        usage_error(arguments, "bad value '%s' for --wait: expected a time, such as 0s or 5m",
                    text);
    return patience_ns;
}

struct launched launched_run(const struct arguments *arguments, const char *defaults,
                             const char *key)
{
    uint64_t patience_ns = read_patience(arguments);
    char *census_path = census_create();
    struct launched launched = {.texts = report_new(REPORT_LEAKS)};
    struct look look = {&launched, key, .census_path = census_path, .files = must(json_object())};
    launched.outcome = launch_capturing((struct launch){.program = arguments->program,
                                                        .defaults = defaults,
                                                        .flags = arguments->options,
                                                        .census = census_path},
                                        key, &look.directory);
    uint64_t start_ns = gl_now_ns();
    for (look_round(&look); look.pending && gl_now_ns() - start_ns < patience_ns;
         look_round(&look)) {
        progress("waiting for processes that are still running");
        gl_sleep_ns(LOOK_AGAIN_NS);
    }
    json_decref(look.files);
    free(census_path);
    return launched;
}

void launched_free(struct launched *launched)
{
    free(launched->processes);
    report_free(launched->texts);
}
