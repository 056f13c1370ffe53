#include "tools/pauses/listening.h"

#include "scan/report/protocol.h"
#include "tools/io/terminal.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Each form takes a row's state and its inode. */
#define INTERNET_ROW "%*s %*s %*s %15s %*s %*s %*s %*s %*s %23s"
static const struct table {
    const char *name, *form, *listening;
} tables[] = {
    {"tcp", INTERNET_ROW, "0A"},
    {"tcp6", INTERNET_ROW, "0A"},
    {"udp", INTERNET_ROW, "07"},
    {"udp6", INTERNET_ROW, "07"},
    {"unix", "%*s %*s %*s %15s %*s %*s %23s", "00010000"},
};

/* Frees `pattern`. */
static glob_t matches_of(char *pattern)
{
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    free(pattern);
    return found;
}

static bool table_has(pid_t pid, const struct table *table, const ino_t *sockets, size_t count)
{
    char *path = text_of("/proc/%d/net/%s", pid, table->name);
    FILE *rows = fopen(path, "re");
    free(path);
    if (rows == NULL)
        return false;
    bool found = false;
    char line[512], state[16], inode[24];
    while (!found && fgets(line, sizeof line, rows) != NULL) {
        if (sscanf(line, table->form, state, inode) != 2 || strcmp(state, table->listening) != 0 ||
            strstr(line, " @" GL_SOCKET_PREFIX) != NULL)
            continue;
        for (size_t i = 0; i < count; i++)
            found |= sockets[i] == strtoul(inode, NULL, 10);
    }
    fclose(rows);
    return found;
}

static bool listens_itself(pid_t pid)
{
    glob_t files = matches_of(text_of("/proc/%d/fd/*", pid));
    ino_t *sockets = must(calloc(files.gl_pathc + 1, sizeof *sockets));
    size_t count = 0;
    struct stat file;
    for (size_t i = 0; i < files.gl_pathc; i++)
        if (stat(files.gl_pathv[i], &file) == 0 && S_ISSOCK(file.st_mode))
            sockets[count++] = file.st_ino;
    globfree(&files);
    bool found = false;
    for (size_t i = 0; count > 0 && !found && i < sizeof tables / sizeof *tables; i++)
        found = table_has(pid, &tables[i], sockets, count);
    free(sockets);
    return found;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree of processes */
bool is_listening(pid_t pid)
{
    bool found = listens_itself(pid);
    glob_t lists = matches_of(text_of("/proc/%d/task/*/children", pid));
    for (size_t i = 0; !found && i < lists.gl_pathc; i++) {
        FILE *list = fopen(lists.gl_pathv[i], "re");
        if (list == NULL)
            continue;
        for (char child[16]; !found && fscanf(list, "%15s", child) == 1;)
            found = is_listening((pid_t)strtol(child, NULL, 10));
        fclose(list);
    }
    globfree(&lists);
    return found;
}
