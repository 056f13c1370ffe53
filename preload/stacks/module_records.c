#include "preload/stacks/module_records.h"

#include "preload/host/host.h"
#include "preload/linker/loaded.h"
#include "preload/stacks/cfi.h"
#include "preload/stacks/stack_table.h"
#include "preload/stacks/watched.h"
#include "scan/os/own.h"
#include "scan/os/proc.h"
#include "scan/os/text.h"

#include <limits.h>
#include <sys/auxv.h>
#include <sys/stat.h>

enum { MOST_MODULES = 8192, LAST_GENERATION = (1 << GL_RULE_GENERATION_BITS) - 1 };

static struct {
    struct gl_module *records;
    _Atomic size_t count;
    uint32_t generation;
    char path[PATH_MAX]; /* not on the stack, which may be tiny */
} modules;

static struct gl_range range_of(const struct gl_raw_module *raw)
{
    return (struct gl_range){raw->start, raw->end};
}

static bool is_loaded(const struct gl_module *module)
{
    return module->raw.last_generation == GL_STILL_LOADED;
}

static void read_build_id(struct gl_raw_module *raw, const ElfW(Phdr) * notes)
{
    size_t alignment = notes->p_align == 8 ? 8 : 4;
    uintptr_t at = raw->bias + notes->p_vaddr, end = at + notes->p_memsz;
    while (at >= raw->start && end <= raw->end && at + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
        uintptr_t id = gl_align_up((uintptr_t)(note + 1) + note->n_namesz, alignment);
        at = gl_align_up(id + note->n_descsz, alignment);
        if (at <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
            memcmp(note + 1, "GNU", sizeof "GNU") == 0 && note->n_descsz <= GL_BUILD_ID_MAX) {
            raw->build_id_size = note->n_descsz;
            memcpy(raw->build_id, (const void *)id, note->n_descsz);
        }
    }
}

/* Returns the pages of the first segment. */
static struct gl_range read_segments(struct gl_raw_module *raw, const struct gl_loaded *loaded)
{
    struct gl_range first = {0};
    for (size_t i = 0; i < loaded->segment_count; i++) {
        const ElfW(Phdr) *segment = &loaded->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        uintptr_t start = raw->bias + segment->p_vaddr;
        if (!first.end)
            first = gl_range_pages((struct gl_range){start, start + segment->p_filesz});
        raw->start = first.start;
        raw->end = gl_align_up(start + segment->p_memsz, GL_PAGE);
    }
    for (size_t i = 0; i < loaded->segment_count && raw->start > 0; i++)
        if (loaded->segments[i].p_type == PT_NOTE)
            read_build_id(raw, &loaded->segments[i]);
    return first;
}

/* The module may have been loaded long ago, by a relative name, from a file since replaced. The
 * kernel knows the file that is mapped; only if that still has its name is it described. */
static void find_file(struct gl_raw_module *raw, struct gl_range mapping, const char *loaded_as)
{
    static const char deleted[] = " (deleted)";
    char link[64];
    if (raw->flags & GL_MODULE_MAIN && getauxval(AT_BASE))
        gl_format(link, sizeof link, "%s", gl_proc_thread_path("exe").text);
    else
        gl_format(link, sizeof link, "/proc/self/map_files/%lx-%lx", mapping.start, mapping.end);
    long length = gl_sys(SYS_readlink, link, modules.path, sizeof modules.path - 1);
    if (length <= 0) {
        const char *name = *loaded_as ? loaded_as : (const char *)getauxval(AT_EXECFN);
        gl_format(modules.path, sizeof modules.path, "%s", name);
        return;
    }
    modules.path[length] = '\0';
    char *suffix = modules.path + gl_excess((size_t)length, strlen(deleted));
    struct stat file;
    if (strcmp(suffix, deleted) == 0) {
        *suffix = '\0';
    } else if (gl_sys(SYS_stat, modules.path, &file) == 0) {
        raw->file_inode = file.st_ino;
        raw->file_size = (uint64_t)file.st_size;
        raw->file_mtime_ns =
            (uint64_t)file.st_mtim.tv_sec * GL_SECOND + (uint64_t)file.st_mtim.tv_nsec;
    }
}

/* A library that comes back unchanged, with no other at its address meanwhile, keeps its record
 * and so its stacks: a program may load and unload it for ever. */
static struct gl_module *earlier_record(const struct gl_raw_module *raw)
{
    for (size_t i = modules.count; i-- > 0;) {
        struct gl_raw_module old = modules.records[i].raw;
        if (!gl_range_overlaps(range_of(&old), range_of(raw)))
            continue;
        old.first_generation = raw->first_generation;
        old.last_generation = raw->last_generation;
        bool same = memcmp(&old, raw, sizeof old) == 0 && (raw->build_id_size || raw->file_inode) &&
                    strcmp(modules.records[i].path, modules.path) == 0;
        return same ? &modules.records[i] : NULL;
    }
    return NULL;
}

static struct gl_module *new_record(const struct gl_raw_module *raw)
{
    if (!modules.records)
        modules.records = gl_own_alloc(MOST_MODULES * sizeof *modules.records);
    if (!modules.records || modules.count == MOST_MODULES || modules.generation > LAST_GENERATION)
        return NULL;
    size_t size = strlen(modules.path) + 1;
    char *path = gl_own_alloc(size);
    if (!path)
        return NULL;
    struct gl_module *module = &modules.records[modules.count];
    *module = (struct gl_module){.raw = *raw, .path = memcpy(path, modules.path, size)};
    modules.count++;
    return module;
}

static const struct gl_module *discover(const struct gl_loaded *loaded, uintptr_t address)
{
    const struct link_map *map = loaded->map;
    struct gl_raw_module raw = {.bias = map->l_addr,
                                .first_generation = modules.generation,
                                .last_generation = GL_STILL_LOADED,
                                .flags = !map->l_prev && !*map->l_name ? GL_MODULE_MAIN : 0};
    struct gl_range first = read_segments(&raw, loaded);
    if (!gl_range_has(range_of(&raw), address))
        return NULL;
    if (gl_range_has(range_of(&raw), (uintptr_t)&modules))
        raw.flags |= GL_MODULE_GLEANER;
    /* The link maps of the libraries that the program started with are not ours, and never go. */
    if (gl_chunks_entry(&gl_heap.chunks, (uintptr_t)map) && !gl_watch_block((uintptr_t)map))
        return NULL;
    find_file(&raw, first, map->l_name);
    struct gl_module *module = earlier_record(&raw);
    if (!module && !(module = new_record(&raw)))
        return NULL;
    module->raw.last_generation = GL_STILL_LOADED;
    module->frame_table = loaded->frame_table;
    module->link_map = (uintptr_t)map;
    return module;
}

const struct gl_module *gl_module_in_clone(uintptr_t address)
{
    for (size_t i = 0; i < modules.count; i++)
        if (is_loaded(&modules.records[i]) &&
            gl_range_has(range_of(&modules.records[i].raw), address))
            return &modules.records[i];
    struct gl_loaded loaded;
    return gl_loaded_at(address, &loaded) ? discover(&loaded, address) : NULL;
}

const struct gl_module *gl_module_at(uintptr_t address)
{
    GL_CHECK("lock.held", gl_stacks_are_locked());
    return gl_module_in_clone(address);
}

struct gl_range gl_modules_block_freed(uintptr_t block)
{
    GL_CHECK("lock.held", gl_stacks_are_locked());
    for (size_t i = 0; i < modules.count; i++) {
        struct gl_module *module = &modules.records[i];
        if (is_loaded(module) && module->link_map == block) {
            module->raw.last_generation = modules.generation++;
            return range_of(&module->raw);
        }
    }
    return (struct gl_range){0};
}

void gl_modules_write(struct gl_writer *writer)
{
    for (size_t i = 0; i < modules.count; i++) {
        const struct gl_module *module = &modules.records[i];
        gl_writer_record(writer, GL_RECORD_MODULE, &module->raw, sizeof module->raw, module->path,
                         strlen(module->path));
    }
}
