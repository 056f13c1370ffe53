#include "tools/symbols/locate.h"

#include "tools/io/terminal.h"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool has_build_id(Elf *elf, struct build_id id)
{
    const void *bytes = NULL;
    return elf != NULL && dwelf_elf_gnu_build_id(elf, &bytes) == (ssize_t)id.size &&
           memcmp(bytes, id.bytes, id.size) == 0;
}

static struct build_id id_of(const struct gl_raw_module *module)
{
    return (struct build_id){module->build_id, module->build_id_size};
}

static int keep_if(bool wanted, int fd)
{
    if (!wanted && fd >= 0)
        close(fd);
    return wanted ? fd : -1;
}

static int keep_if_built_as(struct build_id id, int fd)
{
    if (fd < 0)
        return -1;
    elf_version(EV_CURRENT);
    errno = 0;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    bool same = has_build_id(elf, id);
    if (!same && errno == ENOMEM)
        out_of_memory();
    elf_end(elf);
    return keep_if(same, fd);
}

static bool is_unchanged(const struct stat *file, const struct gl_raw_module *module)
{
    uint64_t mtime_ns =
        (uint64_t)file->st_mtim.tv_sec * 1000000000 + (uint64_t)file->st_mtim.tv_nsec;
    return file->st_ino == module->file_inode && (uint64_t)file->st_size == module->file_size &&
           mtime_ns == module->file_mtime_ns;
}

int open_regular(char *path)
{
    struct stat file;
    errno = EINVAL;
    bool regular = stat(path, &file) == 0 && S_ISREG(file.st_mode);
    int fd = regular ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    int error = errno;
    free(path);
    errno = error;
    return fd;
}

int locate_at(char *path, struct build_id id)
{
    return keep_if_built_as(id, open_regular(path));
}

int locate_in_tree(const char *directory, struct build_id id)
{
    if (directory == NULL || id.size == 0 || id.size > GL_BUILD_ID_MAX)
        return -1;
    char hex[2 * GL_BUILD_ID_MAX + 1];
    for (size_t i = 0; i < id.size; i++)
        snprintf(hex + 2 * i, sizeof "ff", "%02x", id.bytes[i]);
    return locate_at(text_of("%s/.build-id/%.2s/%s.debug", directory, hex, hex + 2), id);
}

static int open_if_same(char *path, const struct gl_raw_module *module)
{
    if (module->build_id_size > 0)
        return locate_at(path, id_of(module));
    int fd = open_regular(path);
    struct stat file;
    return keep_if(fd >= 0 && fstat(fd, &file) == 0 && is_unchanged(&file, module), fd);
}

/* The link to the file that is mapped where the module starts, or NULL. */
static char *mapped_file(pid_t pid, const struct gl_raw_module *module)
{
    char *pattern = text_of("/proc/%d/map_files/%lx-*", pid, module->start);
    glob_t found = {0};
    char *link = glob(pattern, 0, NULL, &found) == 0 ? must(strdup(found.gl_pathv[0])) : NULL;
    globfree(&found);
    free(pattern);
    return link;
}

/* A file that was replaced or deleted lives on while a process maps it. */
static int open_mapped(pid_t pid, const struct gl_raw_module *module)
{
    char *link = module->last_generation == GL_STILL_LOADED ? mapped_file(pid, module) : NULL;
    errno = 0;
    if (link == NULL)
        return -1;
    /* It was gone before the process first described it, so being mapped is the only proof. */
    bool undescribed = module->build_id_size == 0 && module->file_inode == 0;
    return undescribed ? open_regular(link) : open_if_same(link, module);
}

/* libdw's own search: /usr/lib/debug, and the servers in DEBUGINFOD_URLS if that is set. */
static int fetch_debug_file(const struct gl_raw_module *raw)
{
    static const Dwfl_Callbacks callbacks = {0};
    Dwfl *session = must(dwfl_begin(&callbacks));
    Dwfl_Module *module = must(dwfl_report_module(session, "", 0, 1));
    char *path = NULL;
    int fd = -1;
    if (dwfl_module_report_build_id(module, raw->build_id, raw->build_id_size, 0) == 0)
        fd = dwfl_standard_find_debuginfo(module, NULL, "", 0, NULL, NULL, 0, &path);
    dwfl_end(session);
    free(path);
    return keep_if_built_as(id_of(raw), fd);
}

int locate_module(const struct module *module, const struct search *search)
{
    const struct gl_raw_module *raw = &module->raw;
    int fd = locate_in_tree(search->debug_directory, id_of(raw));
    if (fd < 0)
        fd = open_if_same(must(strdup(module->path)), raw);
    if (fd < 0 && search->pid > 0)
        fd = open_if_same(text_of("/proc/%d/root/%s", search->pid, module->path), raw);
    if (fd < 0 && search->pid > 0 && (raw->flags & GL_MODULE_MAIN) != 0)
        fd = open_if_same(text_of("/proc/%d/exe", search->pid), raw);
    bool refused = false;
    if (fd < 0 && search->pid > 0) {
        fd = open_mapped(search->pid, raw);
        refused = errno == EPERM;
    }
    if (fd < 0 && raw->build_id_size > 0)
        fd = fetch_debug_file(raw);
    errno = refused ? EPERM : ENOENT;
    return fd;
}
