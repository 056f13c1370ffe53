/* doctor_binary.c - whether a program can be preloaded, and whose allocator it would use. */
#include "scan/report/runtimes.h"
#include "tools/doctor/doctor.h"
#include "tools/io/terminal.h"
#include "tools/launch/binary.h"
#include "tools/launch/elf_file.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Never the loader that the binary names, which could be any program. */
#define SYSTEM_LOADER "/lib64/ld-linux-x86-64.so.2"

static bool defines(const struct elf_file *file, const char *symbol)
{
    return elf_file_defines(file, SHT_DYNSYM, symbol) || elf_file_defines(file, SHT_SYMTAB, symbol);
}

static void add_runtime(struct findings *findings, const char *path,
                        const struct gl_runtime *runtime)
{
    if (runtime->variable != NULL)
        findings_add(findings, "allocator", HEALTH_WARNING,
                     "%s holds %s: %s=%s hands its blocks to gleaner", path, runtime->name,
                     runtime->variable, runtime->value);
    else
        findings_add(findings, "allocator", HEALTH_WARNING,
                     "%s holds %s: blocks from its own interface are scanned, but never "
                     "reclaimed or reported",
                     path, runtime->name);
}

static void examine_module(struct findings *findings, const char *path, bool is_program)
{
    struct elf_file file;
    if (!elf_file_open(&file, path))
        return;
    size_t before = findings->count;
    for (size_t i = 0; i < sizeof gl_runtimes / sizeof *gl_runtimes; i++)
        if (findings->count == before && defines(&file, gl_runtimes[i].symbol))
            add_runtime(findings, path, &gl_runtimes[i]);
    if (defines(&file, "__sanitizer_get_heap_size"))
        findings_add(findings, "allocator", HEALTH_WARNING,
                     "%s holds a sanitizer: it needs its own malloc; use a plain build", path);

    bool has_malloc = elf_file_defines(&file, SHT_DYNSYM, "malloc") &&
                      !elf_file_defines(&file, SHT_DYNSYM, "gnu_get_libc_version");
    if (is_program && (has_malloc || elf_file_defines(&file, SHT_SYMTAB, "malloc")))
        findings_add(findings, "allocator", HEALTH_FATAL,
                     "%s defines its own malloc, which comes before any preloaded one", path);
    else if (has_malloc && findings->count == before)
        findings_add(findings, "allocator", HEALTH_WARNING,
                     "%s defines its own malloc, which gleaner's replaces", path);
    elf_file_close(&file);
}

/* Has the loader list the libraries, as ldd does. It maps them without starting them. */
static FILE *list_libraries(char *image, pid_t *loader)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const char *search = getenv("LD_LIBRARY_PATH");
    char *argv[] = {SYSTEM_LOADER, image, NULL};
    char *envp[] = {"LD_TRACE_LOADED_OBJECTS=1",
                    text_of("LD_LIBRARY_PATH=%s", search != NULL ? search : ""), NULL};
    int error = posix_spawn(loader, SYSTEM_LOADER, &actions, NULL, argv, envp);
    posix_spawn_file_actions_destroy(&actions);
    free(envp[1]);
    close(ends[1]);
    if (error == 0)
        return must(fdopen(ends[0], "r"));
    close(ends[0]);
    return NULL;
}

/* A line is "NAME => PATH (ADDRESS)", "PATH (ADDRESS)" or "NAME => not found". */
static void examine_listed(struct findings *findings, char *line)
{
    line += strspn(line, "\t");
    char *arrow = strstr(line, " => ");
    char *address = strrchr(line, '(');
    if (arrow != NULL && strcmp(arrow, " => not found\n") == 0) {
        findings_add(findings, "libraries", HEALTH_WARNING, "%.*s was not found",
                     (int)(arrow - line), line);
    } else if (address != NULL && address > line) {
        address[-1] = '\0';
        examine_module(findings, arrow != NULL ? arrow + strlen(" => ") : line, false);
    }
}

static bool names_audit_library(const char *image)
{
    struct elf_file file;
    if (!elf_file_open(&file, image))
        return false;
    bool named = elf_file_has_dynamic(&file, DT_AUDIT) || elf_file_has_dynamic(&file, DT_DEPAUDIT);
    elf_file_close(&file);
    return named;
}

static void examine_libraries(struct findings *findings, const char *image)
{
    if (names_audit_library(image)) {
        findings_add(findings, "libraries", HEALTH_WARNING,
                     "not listed, since that would run the binary's audit library");
        return;
    }
    char *resolved = realpath(image, NULL); /* $ORIGIN is where a link leads. */
    pid_t loader = 0;
    FILE *listing = resolved != NULL ? list_libraries(resolved, &loader) : NULL;
    int status = -1;
    if (listing != NULL) {
        char *line = NULL;
        for (size_t size = 0; getline(&line, &size, listing) > 0;)
            examine_listed(findings, line);
        free(line);
        fclose(listing);
        waitpid(loader, &status, 0);
    }
    if (status != 0)
        findings_add(findings, "libraries", HEALTH_WARNING, "the loader could not list them");
    free(resolved);
}

static void examine_allocators(struct findings *findings, const char *image)
{
    size_t before = findings->count;
    examine_module(findings, image, true);
    examine_libraries(findings, image);
    if (findings->count == before)
        findings_add(findings, "allocator", HEALTH_OK, "glibc's malloc, which gleaner replaces");
}

void examine_binary(struct findings *findings, const char *name)
{
    struct binary binary;
    binary_inspect(name, &binary);
    if (binary.obstacle != NULL) {
        findings_add(findings, "preload", HEALTH_FATAL, "%s: %s", name, binary.obstacle);
    } else if (binary.unread) {
        findings_add(findings, "preload", HEALTH_WARNING, "%s cannot be read", binary.image);
    } else {
        if (strcmp(binary.path, binary.image) != 0)
            findings_add(findings, "script", HEALTH_OK, "%s is run by %s", binary.path,
                         binary.image);
        findings_add(findings, "preload", HEALTH_OK, "%s can be preloaded", binary.image);
        examine_allocators(findings, binary.image);
    }
    binary_free(&binary);
}
