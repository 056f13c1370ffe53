#include "tools/control/processes.h"

#include "scan/os/proc.h"
#include "tools/io/input.h"
#include "tools/io/terminal.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STAT_START_TICKS = 22, STAT_EXIT_SIGNAL = 38 };

struct path {
    char text[64];
};

static struct path path_of(pid_t pid, const char *file)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, file);
    return path;
}

FILE *process_open(pid_t pid, const char *file)
{
    return fopen(path_of(pid, file).text, "re");
}

/* The start of a file, terminated. */
static struct bytes read_start(pid_t pid, const char *name, char *buffer, size_t size)
{
    FILE *file = process_open(pid, name);
    size_t length = file != NULL ? fread(buffer, 1, size - 1, file) : 0;
    if (file != NULL)
        fclose(file);
    buffer[length] = '\0';
    return (struct bytes){buffer, length};
}

bool process_read(pid_t pid, struct process *process)
{
    FILE *file = process_open(pid, "status");
    if (file == NULL)
        return false;
    *process = (struct process){.pid = pid, .inner_pid = pid, .state = 'X'};
    long threads = 0;
    char line[512];
    while (fgets(line, sizeof line, file) != NULL) {
        const char *last = strrchr(line, '\t');
        if (last == NULL)
            continue;
        if (strncmp(line, "State:", 6) == 0)
            process->state = last[1];
        else if (strncmp(line, "Tgid:", 5) == 0)
            process->pid = (pid_t)strtol(last, NULL, 10);
        else if (strncmp(line, "PPid:", 5) == 0)
            process->parent_pid = (pid_t)strtol(last, NULL, 10);
        else if (strncmp(line, "NStgid:", 7) == 0)
            process->inner_pid = (pid_t)strtol(last, NULL, 10);
        else if (strncmp(line, "Threads:", 8) == 0)
            threads = strtol(last, NULL, 10);
    }
    fclose(file);
    /* The main thread may have left while others run on. */
    return process->state != 'X' && (process->state != 'Z' || threads > 1);
}

bool process_is_running(pid_t pid)
{
    struct process process;
    return process_read(pid, &process);
}

bool process_is_young(pid_t pid)
{
    char line[1024];
    read_start(pid, "stat", line, sizeof line);
    double start_s =
        strtod(gl_proc_stat_field(line, STAT_START_TICKS), NULL) / (double)sysconf(_SC_CLK_TCK);
    return (double)gl_clock_ns(CLOCK_BOOTTIME) / (double)GL_SECOND < start_s + 0.25;
}

size_t process_list(struct process **processes)
{
    struct dirent **entries = NULL;
    int entry_count = scandir("/proc", &entries, NULL, versionsort);
    if (entry_count < 0)
        fail(EXIT_ERROR, "cannot read /proc: %s", strerror(errno));
    *processes = must(calloc((size_t)entry_count + 1, sizeof **processes));
    size_t count = 0;
    for (int i = 0; i < entry_count; i++) {
        pid_t pid = (pid_t)strtol(entries[i]->d_name, NULL, 10);
        count += pid > 0 && process_read(pid, &(*processes)[count]);
        free(entries[i]);
    }
    free(entries);
    return count;
}

/* Unlike a child of fork, it sends no signal when it ends. */
static bool is_clone(pid_t pid)
{
    char line[1024];
    read_start(pid, "stat", line, sizeof line);
    return *gl_proc_stat_field(line, STAT_EXIT_SIGNAL) == '0';
}

size_t process_tree(pid_t root, struct process **processes)
{
    struct process *all = NULL;
    size_t all_count = process_list(&all);
    struct process *tree = *processes = must(calloc(all_count + 1, sizeof *tree));
    size_t count = process_read(root, tree);
    for (size_t parent = 0; parent < count; parent++)
        for (size_t i = 0; i < all_count && count <= all_count; i++)
            if (all[i].parent_pid == tree[parent].pid && all[i].pid != getpid() &&
                !is_clone(all[i].pid))
                tree[count++] = all[i];
    free(all);
    return count;
}

uint64_t process_file_id(pid_t pid, const char *file)
{
    struct stat status;
    if (stat(path_of(pid, file).text, &status) != 0)
        return 0;
    return strncmp(file, "ns/", 3) == 0 ? status.st_ino : status.st_ino ^ status.st_dev << 40;
}

char *process_name(pid_t pid)
{
    char text[PATH_MAX];
    ssize_t length = readlink(path_of(pid, "exe").text, text, sizeof text - 1);
    if (length <= 0) {
        read_start(pid, "comm", text, sizeof text);
        return must(strndup(text, strcspn(text, "\n")));
    }
    text[length] = '\0';
    const char *name = basename(text), *suffix = strstr(name, " (deleted)");
    return must(strndup(name, suffix != NULL ? (size_t)(suffix - name) : strlen(name)));
}

char *process_command(pid_t pid)
{
    char text[1024];
    return command_line(read_start(pid, "cmdline", text, sizeof text));
}
