#include "tools/symbols/locate.h"

#include "tools/io/terminal.h"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_build_id(int fd, const struct gl_raw_module *module)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const void *id = NULL;
    bool same = elf != NULL && dwelf_elf_gnu_build_id(elf, &id) == module->build_id_size &&
                memcmp(id, module->build_id, module->build_id_size) == 0;
    elf_end(elf);
    return same;
}

static bool is_unchanged(const struct stat *file, const struct gl_raw_module *module)
{
    uint64_t mtime_ns =
        (uint64_t)file->st_mtim.tv_sec * 1000000000 + (uint64_t)file->st_mtim.tv_nsec;
    return file->st_ino == module->file_inode && (uint64_t)file->st_size == module->file_size &&
           mtime_ns == module->file_mtime_ns;
}

/* Frees `path`. The process chose it, so it may name a device or a FIFO, which must not be opened.
 */
static int open_if_same(char *path, const struct gl_raw_module *module)
{
    struct stat file;
    bool regular = stat(path, &file) == 0 && S_ISREG(file.st_mode);
    int fd = regular ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    free(path);
    if (fd < 0)
        return -1;
    if (module->build_id_size > 0 ? has_build_id(fd, module)
                                  : fstat(fd, &file) == 0 && is_unchanged(&file, module))
        return fd;
    close(fd);
    return -1;
}

static int open_debug_file(const char *directory, const struct module *module)
{
    if (directory == NULL || module->raw.build_id_size == 0)
        return -1;
    return open_if_same(
        text_of("%s/.build-id/%.2s/%s.debug", directory, module->build_id, module->build_id + 2),
        &module->raw);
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
    if (fd >= 0 && !has_build_id(fd, raw)) {
        close(fd);
        return -1;
    }
    return fd;
}

int locate_module(const struct module *module, const struct search *search)
{
    const struct gl_raw_module *raw = &module->raw;
    int fd = open_debug_file(search->debug_directory, module);
    if (fd < 0)
        fd = open_if_same(must(strdup(module->path)), raw);
    if (fd < 0 && search->pid > 0)
        fd = open_if_same(text_of("/proc/%d/root/%s", search->pid, module->path), raw);
    if (fd < 0 && search->pid > 0 && (raw->flags & GL_MODULE_MAIN) != 0)
        fd = open_if_same(text_of("/proc/%d/exe", search->pid), raw);
    if (fd < 0 && raw->build_id_size > 0)
        fd = fetch_debug_file(raw);
    return fd;
}
