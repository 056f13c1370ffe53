#include "tools/launch/scratch.h"

#include "tools/io/terminal.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each scratch directory is open to all, but has a random name in a base that only its owner can
 * list. */
static char *base;
static pid_t base_owner;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void scratch_remove_all(void)
{
    if (base == NULL || getpid() != base_owner)
        return;
    nftw(base, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(base);
    base = NULL;
}

static void create_base(void)
{
    const char *parent = getenv("TMPDIR");
    /* The path goes into GLEANER_OPTIONS, where these characters have a meaning. */
    if (parent == NULL || parent[0] != '/' || strpbrk(parent, ":%\\\n") != NULL)
        parent = "/tmp";
    char *path = text_of("%s/gleaner.XXXXXX", parent);
    if (mkdtemp(path) == NULL || chmod(path, 0711) != 0)
        fail(EXIT_ERROR, "cannot create a directory in %s: %s", parent, strerror(errno));
    base = path;
    base_owner = getpid();
    atexit(scratch_remove_all);
}

const char *scratch_create(void)
{
    if (base == NULL)
        create_base();
    uint64_t secret[2];
    if (getentropy(secret, sizeof(secret)) != 0)
        fail(EXIT_ERROR, "cannot get random bytes: %s", strerror(errno));
    char *path = text_of("%s/%016" PRIx64 "%016" PRIx64, base, secret[0], secret[1]);
    if (mkdir(path, 0700) != 0 || chmod(path, 0733) != 0)
        fail(EXIT_ERROR, "cannot create %s: %s", path, strerror(errno));
    return path;
}

/* Returns 0 unless `name` is "KIND.PID" or "KIND.PID.STAMP". */
static pid_t pid_in_name(const char *name, const char *kind)
{
    size_t length = strlen(kind);
    if (strncmp(name, kind, length) != 0 || name[length] != '.')
        return 0;
    char *end = NULL;
    long pid = strtol(name + length + 1, &end, 10);
    return (*end == '\0' || *end == '.') && pid > 0 && pid <= INT_MAX ? (pid_t)pid : 0;
}

static int compare_files(const void *left, const void *right, void *first)
{
    const struct scratch_file *a = left, *b = right;
    int order = (b->pid == *(pid_t *)first) - (a->pid == *(pid_t *)first);
    return order != 0 ? order : strverscmp(a->path, b->path);
}

size_t scratch_list(const char *directory, const char *kind, pid_t first,
                    struct scratch_file **files)
{
    struct dirent **entries = NULL;
    int entry_count = scandir(directory, &entries, NULL, NULL);
    if (entry_count < 0)
        fail(EXIT_ERROR, "cannot read %s: %s", directory, strerror(errno));
    *files = must(calloc((size_t)entry_count + 1, sizeof(**files)));
    size_t count = 0;
    for (int i = 0; i < entry_count; i++) {
        struct scratch_file file = {pid_in_name(entries[i]->d_name, kind),
                                    text_of("%s/%s", directory, entries[i]->d_name)};
        struct stat status;
        if (file.pid != 0 && lstat(file.path, &status) == 0 && S_ISREG(status.st_mode))
            (*files)[count++] = file;
        else
            free(file.path);
        free(entries[i]);
    }
    free(entries);
    qsort_r(*files, count, sizeof(**files), compare_files, &first);
    return count;
}

void scratch_list_free(struct scratch_file *files, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(files[i].path);
    free(files);
}
