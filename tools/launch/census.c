#include "tools/launch/census.h"

#include "scan/report/census.h"
#include "tools/io/input.h"
#include "tools/io/terminal.h"
#include "tools/launch/binary.h"
#include "tools/launch/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CENSUS_LIMIT_MIB = 1024 };

char *census_create(void)
{
    char *path = text_of("%s/census", scratch_create());
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || fchmod(fd, 0622) != 0 || close(fd) != 0) /* daemons drop their privileges */
        fail(EXIT_ERROR, "cannot create %s: %s", path, strerror(errno));
    return path;
}

struct member *census_add(struct census *census, pid_t pid)
{
    if ((census->count & (census->count - 1)) == 0)
        census->members =
            must(reallocarray(census->members, 2 * census->count + 1, sizeof *census->members));
    struct member *member = &census->members[census->count++];
    *member = (struct member){.pid = pid, .program = must(strdup("")), .command = must(strdup(""))};
    return member;
}

struct reader {
    struct census census;
    json_t *by_pid; /* the index of the latest member that had it */
    json_t *by_id;  /* likewise; negative, less one, unless that program is the original one */
};

struct key {
    char text[48];
};

static struct key key_of(uint64_t first, uint64_t second)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "%lx/%lx", first, second);
    return key;
}

static struct member *latest(const struct reader *reader, const struct gl_census_entry *entry,
                             pid_t pid)
{
    const json_t *index =
        json_object_get(reader->by_pid, key_of(entry->pid_namespace, (uint64_t)pid).text);
    return index != NULL ? &reader->census.members[json_integer_value(index)] : NULL;
}

static struct member *enter(struct reader *reader, const struct gl_census_entry *entry, pid_t pid)
{
    /* The first entry is the started process's, if that has loaded the library. */
    bool is_first = json_object_size(reader->by_pid) == 0 && pid == reader->census.members[0].pid;
    struct member *member = is_first ? reader->census.members : census_add(&reader->census, pid);
    member->pid_namespace = entry->pid_namespace;
    member->parent_pid = pid == entry->pid ? entry->parent_pid : entry->pid;
    json_object_set_new(reader->by_pid, key_of(entry->pid_namespace, (uint64_t)pid).text,
                        json_integer(member - reader->census.members));
    return member;
}

static void replace(char **field, char *text)
{
    free(*field);
    *field = text;
}

static void take_names(struct reader *reader, struct member *member,
                       const struct gl_census_entry *entry, struct bytes text)
{
    size_t length = strnlen(text.data, text.size), skipped = length + (length < text.size);
    replace(&member->program, must(strndup(text.data, length)));
    replace(&member->command,
            command_line((struct bytes){text.data + skipped, text.size - skipped}));
    replace(&member->next_file, NULL);
    member->id = entry->id;
    json_int_t index = member - reader->census.members;
    json_object_set_new(reader->by_id, key_of(entry->id, 0).text,
                        json_integer(member->original ? index : -index - 1));
}

/* The member that ran the program with that id, or NULL. */
static struct member *runner_of(const struct reader *reader, uint64_t id, bool *original)
{
    const json_t *known = json_object_get(reader->by_id, key_of(id, 0).text);
    json_int_t index = json_integer_value(known);
    *original = known != NULL && index >= 0;
    return known != NULL ? &reader->census.members[index >= 0 ? index : -index - 1] : NULL;
}

static void read_started(struct reader *reader, const struct gl_census_entry *entry,
                         struct bytes text)
{
    struct member *member = latest(reader, entry, entry->pid);
    /* An exec that libc did not make has no entry. */
    if (member == NULL || member->ended ||
        (member->next_file == NULL && member->parent_pid != entry->parent_pid))
        member = enter(reader, entry, entry->pid);
    member->original = member == reader->census.members;
    take_names(reader, member, entry, text);
}

static void read_forked(struct reader *reader, const struct gl_census_entry *entry,
                        struct bytes text)
{
    struct member *member = enter(reader, entry, entry->pid);
    struct member *parent = runner_of(reader, entry->forked_from, &member->original);
    if (parent != NULL) {
        parent->unheard_forks--;
        member->parent_pid = parent->pid;
    }
    member->announced = true;
    take_names(reader, member, entry, text);
}

static void read_exec(struct reader *reader, const struct gl_census_entry *entry, struct bytes text)
{
    struct member *member = latest(reader, entry, entry->pid);
    /* A child of vfork speaks with its parent's id. */
    if (member == NULL || member->ended || (member->id != 0 && member->id != entry->id)) {
        member = enter(reader, entry, entry->pid);
        member->announced = true;
    }
    replace(&member->next_file, must(strndup(text.data, text.size)));
}

static void read_spawned(struct reader *reader, const struct gl_census_entry *entry,
                         struct bytes text)
{
    struct member *member = latest(reader, entry, entry->child);
    if (member == NULL || member->announced || member->parent_pid != entry->pid) {
        member = enter(reader, entry, entry->child);
        member->next_file = must(strndup(text.data, text.size));
    }
    member->announced = true;
}

static void read_entry(struct reader *reader, const struct gl_census_entry *entry,
                       struct bytes text)
{
    bool original = false;
    struct member *member = NULL;
    if (entry->event == GL_CENSUS_STARTED) {
        read_started(reader, entry, text);
    } else if (entry->event == GL_CENSUS_FORKED) {
        read_forked(reader, entry, text);
    } else if (entry->event == GL_CENSUS_EXEC) {
        read_exec(reader, entry, text);
    } else if (entry->event == GL_CENSUS_SPAWNED) {
        read_spawned(reader, entry, text);
    } else if (entry->event == GL_CENSUS_FORKING) {
        if ((member = runner_of(reader, entry->id, &original)) != NULL)
            member->unheard_forks++;
    } else if ((member = latest(reader, entry, entry->child)) != NULL && !member->ended) {
        member->ended = true;
        member->status = entry->status;
    }
}

void member_conclude(struct member *member, bool is_first)
{
    if (member->next_file == NULL)
        return;
    struct binary binary;
    binary_inspect(member->next_file, &binary);
    /* The library has looked for a file that has a directory. */
    bool failed = binary.path == NULL && *member->next_file != '\0' &&
                  strchr(member->next_file, '/') == NULL &&
                  (member->id != 0 || WEXITSTATUS(member->status) >= EXIT_CANNOT_RUN);
    binary_free(&binary);
    if (failed) {
        replace(&member->next_file, NULL);
        return;
    }
    member->original = is_first;
    replace(&member->program, must(strdup(basename(member->next_file))));
    replace(&member->command, must(strdup(member->next_file)));
}

struct census census_read(const char *path, const struct outcome *outcome)
{
    struct bytes file;
    struct problem problem;
    if (!input_read_file(path, CENSUS_LIMIT_MIB, &file, &problem))
        fail(EXIT_ERROR, "cannot read the list of processes: %s", problem.text);
    struct reader reader = {.by_pid = must(json_object()), .by_id = must(json_object())};
    census_add(&reader.census, outcome->pid)->original = true;
    struct gl_census_entry entry;
    for (size_t at = 0; file.size - at >= sizeof entry; at += entry.text_size) {
        memcpy(&entry, file.data + at, sizeof entry);
        at += sizeof entry;
        if (entry.text_size > file.size - at)
            break; /* it is being written */
        read_entry(&reader, &entry, (struct bytes){file.data + at, entry.text_size});
    }
    reader.census.members[0].ended = true;
    reader.census.members[0].status = outcome->signal ?: W_EXITCODE(outcome->status, 0);

    json_decref(reader.by_pid);
    json_decref(reader.by_id);
    free(file.data);
    return reader.census;
}

void census_free(struct census *census)
{
    for (size_t i = 0; i < census->count; i++) {
        free(census->members[i].program);
        free(census->members[i].command);
        free(census->members[i].next_file);
    }
    free(census->members);
}

static char *why_not_loaded(const char *file)
{
    struct binary binary;
    binary_inspect(file, &binary);
    char *excuse =
        binary.status == EXIT_USAGE ? must(strdup(binary.obstacle))
        : binary.obstacle == NULL
            ? text_of("its environment was cleared, so it did not load gleaner")
            : text_of("it did not load gleaner: it is static, or its environment was cleared");
    binary_free(&binary);
    return excuse;
}

char *member_excuse(const struct member *member)
{
    if (member->next_file != NULL)
        return why_not_loaded(member->next_file);
    if (member->id == 0 && !member->original)
        return NULL;
    if (member->ended && WIFSIGNALED(member->status))
        return text_of("it was ended by signal %d (%s)", WTERMSIG(member->status),
                       strsignal(WTERMSIG(member->status)));
    if (member->id == 0)
        return text_of("it did not load gleaner, or could not write to $TMPDIR");
    return text_of(
        "%s by a raw exit_group, as Go programs do, or had changed its root, its sandbox or "
        "GLEANER_OPTIONS",
        member->ended ? "it ended" : "it crashed or was killed, ended");
}
