#include "tools/outside/modules.h"

#include "tools/io/terminal.h"
#include "tools/symbols/raw_stacks.h"

#include <elf.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

enum { SEGMENTS_MAX = 64 };

/* Not by libelf: these are notes in memory, of a file that may be gone. */
static void read_build_id(struct target *target, struct gl_raw_module *raw, const Elf64_Phdr *notes)
{
    char bytes[1024];
    size_t size = target_read_constant(target, bytes, raw->bias + notes->p_vaddr,
                                       gl_min(notes->p_memsz, sizeof bytes));
    size_t alignment = notes->p_align == 8 ? 8 : 4;
    Elf64_Nhdr note;
    for (size_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, bytes + at, sizeof note);
        const char *name = bytes + at + sizeof note;
        size_t value = gl_align_up(at + sizeof note + note.n_namesz, alignment);
        at = gl_align_up(value + note.n_descsz, alignment);
        if (at > size || note.n_type != NT_GNU_BUILD_ID || note.n_descsz > GL_BUILD_ID_MAX)
            continue;
        if (note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(name, ELF_NOTE_GNU, note.n_namesz) == 0) {
            memcpy(raw->build_id, bytes + value, note.n_descsz);
            raw->build_id_size = note.n_descsz;
        }
    }
}

static size_t read_segments(struct target *target, uintptr_t start, Elf64_Phdr *segments)
{
    Elf64_Ehdr header;
    if (target_read_constant(target, &header, start, sizeof header) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine != EM_X86_64 ||
        header.e_phentsize != sizeof *segments || header.e_phoff > GL_PAGE)
        return 0;
    size_t size = gl_min(header.e_phnum, SEGMENTS_MAX) * sizeof *segments;
    return target_read_constant(target, segments, start + header.e_phoff, size) / sizeof *segments;
}

/* A file that is only mapped as data has its last segment elsewhere. */
static bool is_loaded(const struct target *target, const struct mapping *first, uintptr_t bias,
                      const Elf64_Phdr *last)
{
    const struct mapping *mapping = target_mapping_at(target, bias + last->p_vaddr);
    return mapping != NULL &&
           (last->p_filesz == 0 ||
            (strcmp(mapping->name, first->name) == 0 &&
             mapping->offset + (bias + last->p_vaddr - mapping->range.start) == last->p_offset));
}

static void add_module(struct target *target, const struct mapping *first)
{
    static const char deleted[] = " (deleted)";
    Elf64_Phdr segments[SEGMENTS_MAX];
    size_t count = read_segments(target, first->range.start, segments);
    struct loaded_module module = {.raw.last_generation = GL_STILL_LOADED, .fd = -1};
    const Elf64_Phdr *last = NULL;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_TLS)
            module.tls_bytes = gl_min(segment->p_memsz + segment->p_align, UINT32_MAX);
        if (segment->p_type != PT_LOAD)
            continue;
        if (last == NULL)
            module.raw.bias = first->range.start - gl_align_down(segment->p_vaddr, GL_PAGE);
        if (segment->p_flags & PF_X)
            module.code_end = module.raw.bias + segment->p_vaddr + segment->p_memsz;
        last = segment;
    }
    if (last == NULL || !is_loaded(target, first, module.raw.bias, last))
        return;
    module.range = (struct gl_range){
        first->range.start, gl_align_up(module.raw.bias + last->p_vaddr + last->p_memsz, GL_PAGE)};
    if (module.range.end <= module.range.start || module.range.end > ADDRESS_LIMIT)
        return;
    module.raw.start = module.range.start;
    module.raw.end = module.range.end;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == PT_NOTE)
            read_build_id(target, &module.raw, segment);
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        struct gl_range pages = gl_range_pages(gl_range_clip(
            gl_range_at(module.raw.bias + segment->p_vaddr, segment->p_memsz), module.range));
        if (segment->p_type == PT_LOAD && pages.start < pages.end)
            APPEND(target->segments, (struct module_segment){pages, target->modules.count});
    }
    size_t length = strlen(first->name);
    module.deleted = strcmp(first->name + gl_excess(length, strlen(deleted)), deleted) == 0;
    module.path = must(strndup(first->name, length - (module.deleted ? strlen(deleted) : 0)));
    if (gl_range_has(module.range, target->program_headers))
        module.raw.flags |= GL_MODULE_MAIN;
    if (strncmp(basename(module.path), "libgleaner", strlen("libgleaner")) == 0)
        module.raw.flags |= GL_MODULE_GLEANER;
    APPEND(target->modules, module);
}

/* In a small file, later segments map the first page as well. */
static bool continues_last_module(const struct target *target, const struct mapping *mapping)
{
    if (target->modules.count == 0)
        return false;
    const struct loaded_module *last = &target->modules.items[target->modules.count - 1];
    return gl_range_has(last->range, mapping->range.start) &&
           strcmp(target_mapping_at(target, last->range.start)->name, mapping->name) == 0;
}

void modules_find(struct target *target)
{
    FOR_EACH (mapping, target->mappings) {
        bool is_file = *mapping->name == '/' && strlen(mapping->name) < PATH_MAX / 2 &&
                       strncmp(mapping->name, "/dev/", strlen("/dev/")) != 0;
        if (is_file && mapping->offset == 0 && mapping->readable && !mapping->shared &&
            !continues_last_module(target, mapping) && target->modules.count < MODULES_MAX)
            add_module(target, mapping);
    }
    SORT_BY_RANGE(target->segments);
    size_t kept = 0;
    FOR_EACH (segment, target->segments) {
        if (kept > 0)
            segment->range.start =
                gl_max(segment->range.start, target->segments.items[kept - 1].range.end);
        if (segment->range.start < segment->range.end)
            target->segments.items[kept++] = *segment;
    }
    target->segments.count = kept;
}

const struct loaded_module *module_named(const struct target *target, const char *prefix)
{
    /* From the top, where the first to be loaded lies. */
    for (size_t i = target->modules.count; i-- > 0;)
        if (strncmp(basename(target->modules.items[i].path), prefix, strlen(prefix)) == 0)
            return &target->modules.items[i];
    return NULL;
}

const struct loaded_module *module_of_libc(const struct target *target)
{
    return module_named(target, "libc.so.6")
               ?: module_named(target, "libc-2.")
                      ?: target_module_at(target, target->program_headers);
}

void module_set_file(struct loaded_module *module, const struct stat *file)
{
    module->raw.file_inode = file->st_ino;
    module->raw.file_size = (uint64_t)file->st_size;
    module->raw.file_mtime_ns =
        (uint64_t)file->st_mtim.tv_sec * GL_SECOND + (uint64_t)file->st_mtim.tv_nsec;
}
