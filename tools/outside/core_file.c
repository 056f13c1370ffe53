#include "tools/outside/core_file.h"

#include "tools/io/terminal.h"
#include "tools/outside/modules.h"
#include "tools/symbols/locate.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/stat.h>
#include <unistd.h>

struct core {
    struct target *target;
    int fd;
    uint64_t size;
    Elf *elf;
    const char *file_note;
    size_t file_note_size;
};

/* ---- Notes ---- */

static bool add_thread(struct target *target, const char *note, size_t size,
                       struct problem *problem)
{
    struct elf_prstatus status;
    if (size != sizeof status)
        return complain(problem, "the core is damaged: a thread's note has %zu bytes", size);
    if (target->threads.count == CORE_THREADS_MAX)
        return complain(problem, "the core has more than %d threads", CORE_THREADS_MAX);
    memcpy(&status, note, sizeof status);
    struct thread thread = {.id = status.pr_pid};
    memcpy(&thread.registers, status.pr_reg, sizeof thread.registers);
    APPEND(target->threads, thread);
    return true;
}

static bool read_note(struct core *core, uint32_t type, const char *note, size_t size,
                      struct problem *problem)
{
    struct target *target = core->target;
    struct elf_prpsinfo process;
    if (type == NT_PRSTATUS)
        return add_thread(target, note, size, problem);
    if ((type == NT_FPREGSET || type == NT_X86_XSTATE) && target->threads.count > 0) {
        memcpy(target->threads.items[target->threads.count - 1].vector_state, note,
               gl_min(size, VECTOR_STATE_BYTES));
    } else if (type == NT_PRPSINFO && size == sizeof process) {
        memcpy(&process, note, sizeof process);
        target->pid = process.pr_pid;
        target->parent_pid = process.pr_ppid;
        memcpy(target->program, process.pr_fname, sizeof process.pr_fname);
    } else if (type == NT_AUXV) {
        target_read_auxiliary_vector(target, note, size);
    } else if (type == NT_FILE) {
        core->file_note = note;
        core->file_note_size = size;
    }
    return true;
}

static bool read_notes(struct core *core, const GElf_Phdr *segment, struct problem *problem)
{
    Elf_Data *data =
        elf_getdata_rawchunk(core->elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_NHDR);
    if (data == NULL)
        return complain(problem, "the core is damaged: its notes cannot be read");
    GElf_Nhdr header;
    size_t name = 0;
    size_t value = 0;
    for (size_t at = 0; (at = gelf_getnote(data, at, &header, &name, &value)) > 0;) {
        const char *bytes = data->d_buf;
        bool known = (header.n_namesz == sizeof "CORE" && memcmp(bytes + name, "CORE", 4) == 0) ||
                     (header.n_namesz == sizeof "LINUX" && header.n_type == NT_X86_XSTATE);
        if (known && !read_note(core, header.n_type, bytes + value, header.n_descsz, problem))
            return false;
    }
    return true;
}

/* ---- Mappings ---- */

static bool is_pages(struct gl_range range)
{
    return range.start < range.end && (range.start | range.end) % GL_PAGE == 0;
}

static bool add_segment(struct core *core, const GElf_Phdr *segment, struct problem *problem)
{
    struct gl_range range = gl_range_at(segment->p_vaddr, segment->p_memsz);
    if (range.start >= ADDRESS_LIMIT || segment->p_memsz == 0)
        return true; /* the kernel's vsyscall page */
    if (!is_pages(range) || range.end > ADDRESS_LIMIT || segment->p_filesz > segment->p_memsz ||
        segment->p_filesz % GL_PAGE != 0)
        return complain(problem, "the core is damaged: the segment at 0x%lx has a wrong size",
                        range.start);
    APPEND(core->target->mappings, (struct mapping){.range = range,
                                                    .name = must(strdup("")),
                                                    .readable = segment->p_flags & PF_R,
                                                    .writable = segment->p_flags & PF_W,
                                                    .executable = segment->p_flags & PF_X});
    if (segment->p_filesz > 0)
        APPEND(core->target->extents,
               (struct extent){.range = gl_range_at(range.start, segment->p_filesz),
                               .fd = core->fd,
                               .offset = segment->p_offset});
    return true;
}

static bool sort_mappings(struct target *target, struct problem *problem)
{
    SORT_BY_RANGE(target->mappings);
    for (size_t i = 1; i < target->mappings.count; i++)
        if (target->mappings.items[i].range.start < target->mappings.items[i - 1].range.end)
            return complain(problem, "the core is damaged: two mappings overlap at 0x%lx",
                            target->mappings.items[i].range.start);
    return true;
}

/* The note is a count and a unit, then the start, end and offset of each mapping, then the names.
 * gdb gives no segment to a mapping that it leaves out. */
static bool name_mappings(struct core *core, struct problem *problem)
{
    struct target *target = core->target;
    struct {
        uint64_t count, unit;
    } header = {0};
    struct {
        struct gl_range range;
        uint64_t offset;
    } entry;
    if (core->file_note_size < sizeof header)
        return complain(problem, "the core does not list the files that were mapped");
    memcpy(&header, core->file_note, sizeof header);
    if (header.count >
        gl_min((core->file_note_size - sizeof header) / sizeof entry, CORE_SEGMENTS_MAX))
        return complain(problem, "the core is damaged: its list of files is cut short");
    const char *name = core->file_note + sizeof header + header.count * sizeof entry;
    size_t segments = target->mappings.count;
    for (size_t i = 0; i < header.count; i++, name += strlen(name) + 1) {
        memcpy(&entry, core->file_note + sizeof header + i * sizeof entry, sizeof entry);
        size_t room = (size_t)(core->file_note + core->file_note_size - name);
        if (memchr(name, '\0', room) == NULL || !is_pages(entry.range) ||
            entry.range.end > ADDRESS_LIMIT)
            return complain(problem, "the core is damaged: its list of files has a wrong entry");
        struct mapping *mapping =
            ranges_from(target->mappings.items, segments, sizeof *mapping, entry.range.start);
        if (mapping == NULL || mapping->range.start != entry.range.start) {
            APPEND(target->mappings, (struct mapping){.range = entry.range, .readable = true});
            mapping = &target->mappings.items[target->mappings.count - 1];
        }
        free(mapping->name);
        mapping->name = must(strdup(name));
        mapping->offset = entry.offset * header.unit;
    }
    return sort_mappings(target, problem);
}

/* ---- The file ---- */

static bool check_header(struct core *core, GElf_Ehdr *header, struct problem *problem)
{
    static const char *const compressed[] = {"\x28\xb5\x2f\xfd", "\x04\x22\x4d\x18",
                                             "\xfd\x37\x7a\x58", "\x1f\x8b\x08"};
    char magic[SELFMAG] = {0};
    if (pread(core->fd, magic, sizeof magic, 0) < 0)
        return complain(problem, "%s", strerror(errno));
    for (size_t i = 0; i < GL_COUNT(compressed); i++)
        if (memcmp(magic, compressed[i], strlen(compressed[i])) == 0)
            return complain(problem,
                            "the file is compressed: unpack it, as 'coredumpctl dump' does");
    if (memcmp(magic, ELFMAG, SELFMAG) != 0)
        return complain(problem, "this is not a core file");
    elf_version(EV_CURRENT);
    core->elf = elf_begin(core->fd, ELF_C_READ_MMAP, NULL);
    if (core->elf == NULL || gelf_getehdr(core->elf, header) == NULL)
        return complain(problem, "the core is truncated or damaged: it has no whole ELF header");
    if (header->e_type != ET_CORE)
        return complain(problem, "this is an ELF file, but not a core");
    if (header->e_machine != EM_X86_64 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_ident[EI_DATA] != ELFDATA2LSB)
        return complain(problem, "the core is of another architecture: only x86-64 can be read");
    return true;
}

static bool truncated(const struct core *core, uint64_t needed, struct problem *problem)
{
    return complain(
        problem,
        "the core is truncated: it has %lu bytes of at least %lu; check 'ulimit -c' and "
        "the free space where it was written",
        core->size, needed);
}

static bool read_segments(struct core *core, const GElf_Ehdr *header, struct problem *problem)
{
    size_t count = 0;
    uint64_t needed = gl_range_at(header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)).end;
    if (needed > core->size)
        return truncated(core, needed, problem);
    if (elf_getphdrnum(core->elf, &count) != 0)
        return complain(problem, "the core is truncated or damaged: %s", elf_errmsg(-1));
    if (count > CORE_SEGMENTS_MAX)
        return complain(problem, "the core has more than %d segments", CORE_SEGMENTS_MAX);
    uint64_t total = 0;
    uint64_t notes = 0;
    GElf_Phdr segment;
    for (size_t i = 0; i < count; i++) {
        if (gelf_getphdr(core->elf, (int)i, &segment) == NULL)
            return complain(problem, "the core is damaged: %s", elf_errmsg(-1));
        if (segment.p_filesz > 0)
            needed = gl_max(needed, gl_range_at(segment.p_offset, segment.p_filesz).end);
        total = gl_range_at(total, segment.p_filesz).end;
        notes += segment.p_type == PT_NOTE ? segment.p_filesz : 0;
    }
    if (needed > core->size)
        return truncated(core, needed, problem);
    if (total > core->size) /* or a small file could take any time to read */
        return complain(problem, "the core is damaged: its segments share bytes");
    if (notes > CORE_NOTES_LIMIT_MIB * GL_MIB)
        return complain(problem, "the core has more than %d MiB of notes", CORE_NOTES_LIMIT_MIB);
    for (size_t i = 0; i < count; i++) {
        gelf_getphdr(core->elf, (int)i, &segment);
        if ((segment.p_type == PT_LOAD && !add_segment(core, &segment, problem)) ||
            (segment.p_type == PT_NOTE && !read_notes(core, &segment, problem)))
            return false;
    }
    if (core->target->threads.count == 0)
        return complain(problem, "the core is damaged: it has no thread");
    SORT_BY_RANGE(core->target->extents);
    return sort_mappings(core->target, problem);
}

/* ---- Binaries ---- */

/* Only modules that were checked are read, whatever other files the core may name. */
static size_t read_binary(struct target *target, void *to, uintptr_t from, size_t size)
{
    const struct loaded_module *module = target_module_at(target, from);
    const struct mapping *mapping = target_mapping_at(target, from);
    if (module == NULL || module->fd < 0 || mapping == NULL || *mapping->name == '\0')
        return 0;
    ssize_t done =
        pread(module->fd, to, size, (off_t)(mapping->offset + (from - mapping->range.start)));
    return done > 0 ? (size_t)done : 0;
}

/* Without a build id, the first page is all that there is to compare. */
static bool is_same_binary(struct target *target, const struct loaded_module *module)
{
    char in_core[GL_PAGE];
    char in_file[GL_PAGE];
    if (module->raw.build_id_size > 0) {
        Elf *elf = elf_begin(module->fd, ELF_C_READ_MMAP, NULL);
        bool same =
            has_build_id(elf, (struct build_id){module->raw.build_id, module->raw.build_id_size});
        elf_end(elf);
        return same;
    }
    ssize_t size = pread(module->fd, in_file, sizeof in_file, 0);
    target_read(target, in_core, module->range.start, sizeof in_core);
    return size > 0 && memcmp(in_core, in_file, (size_t)size) == 0;
}

static bool open_binary(struct target *target, struct loaded_module *module, const char *root,
                        struct problem *problem)
{
    static const char advice[] = "give --root=DIR, a folder with the files of that process";
    char *path = text_of("%.*s%s", PATH_MAX / 2 - 1, root ?: "", module->path);
    free(module->path);
    module->path = path;
    module->fd = open_regular(must(strdup(path)));
    int error = errno;
    struct stat file;
    if (module->fd >= 0 && is_same_binary(target, module) && fstat(module->fd, &file) == 0) {
        module_set_file(module, &file);
        return true;
    }
    bool found = module->fd >= 0;
    gl_close(&module->fd);
    if (module->deleted) { /* by an upgrade, long before the core was written */
        target_warn(target, "%s had been deleted or replaced, so names from it are missing.", path);
        return true;
    }
    if (found)
        return complain(problem, "%s does not match the file that the process had loaded: %s", path,
                        advice);
    return complain(problem, "cannot open %s (%s): %s", path, strerror(error), advice);
}

bool core_file_open(struct target *target, const char *path, const char *root,
                    struct problem *problem)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return complain(problem, "%s", strerror(errno));
    if (!S_ISREG(file.st_mode))
        return complain(problem, "a core has to be a regular file");
    struct core core = {target, open(path, O_RDONLY | O_CLOEXEC), .size = (uint64_t)file.st_size};
    if (core.fd < 0)
        return complain(problem, "%s", strerror(errno));
    target->unix_time_ns = (uint64_t)file.st_mtime * GL_SECOND;
    target->read_file = read_binary;
    GElf_Ehdr header = {0};
    bool good = check_header(&core, &header, problem) && read_segments(&core, &header, problem) &&
                name_mappings(&core, problem);
    elf_end(core.elf);
    if (!good)
        return false;
    modules_find(target);
    if (target_module_at(target, target->program_headers) == NULL)
        return complain(problem, "the core lacks the program's ELF header: it is damaged, or bit 4 "
                                 "of /proc/PID/coredump_filter was off");
    FOR_EACH (module, target->modules) {
        if (!open_binary(target, module, root, problem))
            return false;
    }
    target_warn(target, "A core lacks the pointers that only the kernel holds, so blocks that are "
                        "kept only in epoll data or by a timer count as leaked.");
    return true;
}
