#include "tools/launch/binary.h"

#include "tools/io/terminal.h"
#include "tools/launch/elf_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The kernel's limits on #! lines. */
enum { SCRIPT_LINE_MAX = 256, SCRIPT_DEPTH_MAX = 5 };

/* Returns 0 or an errno value. */
static int check_executable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

/* Returns NULL with the reason in *error. */
static char *search_path(const char *name, int *error)
{
    if (strchr(name, '/') != NULL) {
        *error = check_executable(name);
        return *error == 0 ? must(strdup(name)) : NULL;
    }
    const char *list = getenv("PATH");
    *error = ENOENT;
    for (const char *entry = list != NULL ? list : "/bin:/usr/bin";; entry++) {
        int length = (int)strcspn(entry, ":");
        char *path = length > 0 ? text_of("%.*s/%s", length, entry, name) : text_of("./%s", name);
        int problem = check_executable(path);
        if (problem == 0)
            return path;
        if (problem == EACCES && access(path, F_OK) == 0)
            *error = EACCES;
        free(path);
        entry += length;
        if (*entry == '\0')
            return NULL;
    }
}

static void refuse(struct binary *binary, const char *reason)
{
    bool scripted = strcmp(binary->path, binary->image) != 0;
    binary->obstacle = scripted ? text_of("its interpreter %s %s", binary->image, reason)
                                : text_of("it %s", reason);
    binary->status = EXIT_USAGE;
}

/* The loader ignores LD_PRELOAD only when the file raises the caller's privileges. A set-id bit
 * is refused regardless, so that the answer does not depend on who asks. */
static const char *privilege_obstacle(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    if (status.st_mode & S_ISUID)
        return "is setuid, and the loader ignores LD_PRELOAD for such programs";
    if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP))
        return "is setgid, and the loader ignores LD_PRELOAD for such programs";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities, and the loader ignores LD_PRELOAD for such programs";
    return NULL;
}

static const char *image_obstacle(const struct elf_file *file, const char *loader)
{
    if (file->header.e_ident[EI_CLASS] != ELFCLASS64)
        return "is a 32-bit program, and gleaner's library is 64-bit";
    if (file->header.e_machine != EM_X86_64)
        return "is built for another processor than x86-64";
    if (file->header.e_type != ET_EXEC && file->header.e_type != ET_DYN)
        return "is an ELF file but not a program";
    GElf_Phdr segment;
    if (gelf_getphdr(file->elf, 0, &segment) == NULL)
        return "is a damaged ELF file";
    if (loader != NULL)
        return strstr(loader, "ld-musl") != NULL ? "uses musl, and gleaner needs glibc" : NULL;
    if (elf_file_defines(file, SHT_DYNSYM, "_rtld_global"))
        return NULL; /* The loader itself, run as a program. */
    if (elf_file_has_dynamic(file, DT_NEEDED))
        return "is a shared library, not a program";
    return "is statically linked, so nothing can be preloaded into it";
}

/* The program that `env [-S] [NAME=VALUE]... PROGRAM` starts, or NULL when that is unclear. */
static char *env_target(char **words)
{
    const char *word = NULL;
    while ((word = strtok_r(NULL, " \t", words)) != NULL) {
        int error = 0;
        if (word[0] == '-' && strcmp(word, "-S") != 0)
            return NULL;
        if (word[0] != '-' && strchr(word, '=') == NULL)
            return search_path(word, &error);
    }
    return NULL;
}

/* The interpreter that the file names. As with execvp, a file that names none goes to sh.
 * Returns NULL for a damaged ELF file. */
static char *read_interpreter(FILE *script)
{
    char line[SCRIPT_LINE_MAX + 1] = "";
    if (fgets(line, sizeof(line), script) != NULL && strncmp(line, ELFMAG, SELFMAG) == 0)
        return NULL;
    if (strncmp(line, "#!", 2) != 0)
        return must(strdup("/bin/sh"));
    line[strcspn(line, "\n")] = '\0';
    char *words = NULL;
    const char *interpreter = strtok_r(line + 2, " \t", &words);
    if (interpreter == NULL)
        return must(strdup("/bin/sh"));
    char *target = strcmp(basename(interpreter), "env") == 0 ? env_target(&words) : NULL;
    return target != NULL ? target : must(strdup(interpreter));
}

/* Returns true when binary->image has become an interpreter, to be inspected in its turn. */
static bool inspect_image(struct binary *binary)
{
    const char *obstacle = NULL;
    struct elf_file file;
    FILE *script = NULL;
    if (elf_file_open(&file, binary->image)) {
        char *loader = elf_file_loader(&file);
        obstacle = image_obstacle(&file, loader);
        free(loader);
        elf_file_close(&file);
    } else if ((script = fopen(binary->image, "re")) != NULL) {
        char *interpreter = read_interpreter(script);
        fclose(script);
        if (interpreter != NULL) {
            free(binary->image);
            binary->image = interpreter;
            return true;
        }
        obstacle = "is a damaged ELF file";
    } else {
        binary->unread = true;
    }
    if (obstacle == NULL)
        obstacle = privilege_obstacle(binary->image);
    if (obstacle != NULL)
        refuse(binary, obstacle);
    return false;
}

static void cannot_execute(struct binary *binary, int error, char *obstacle)
{
    binary->obstacle = obstacle;
    binary->status = error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

void binary_inspect(const char *name, struct binary *binary)
{
    int error = 0;
    *binary = (struct binary){.path = search_path(name, &error)};
    if (binary->path == NULL) {
        bool searched = error == ENOENT && strchr(name, '/') == NULL;
        cannot_execute(binary, error,
                       text_of("%s", searched ? "command not found" : strerror(error)));
        return;
    }
    binary->image = must(strdup(binary->path));
    for (int depth = 1; inspect_image(binary); depth++) {
        error = depth > SCRIPT_DEPTH_MAX ? ELOOP : check_executable(binary->image);
        if (error == 0)
            continue;
        cannot_execute(binary, error,
                       strchr(binary->image, '\r') != NULL
                           ? text_of("its #! line ends with a carriage return")
                           : text_of("its interpreter %s: %s", binary->image, strerror(error)));
        return;
    }
}

void binary_free(struct binary *binary)
{
    free(binary->path);
    free(binary->image);
    free(binary->obstacle);
}
