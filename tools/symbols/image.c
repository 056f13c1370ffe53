/* libdwfl's lookups by address scan the whole symbol table, take the nearest label when no symbol
 * covers the address, and need .debug_aranges, which clang leaves out. So we keep indexes. */
#include "tools/symbols/image.h"

#include "tools/io/terminal.h"
#include "tools/symbols/debug_parts.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct span {
    uint64_t start, end;
    const char *symbol;
    Dwarf_Die die;
    size_t unit; /* in image.units */
};

struct index {
    struct span *spans;
    size_t count;
};

struct unit {
    Dwarf_Die die;
    struct index functions; /* made on first use */
    bool indexed;
    bool hollow; /* a skeleton whose split unit was not found */
};

struct image {
    Dwfl *session;
    char *path, *flaw;
    struct shared_part shared;
    struct index symbols, unit_ranges;
    struct unit *units;
    size_t unit_count;
    char **paths; /* made here, not by libdw */
    size_t path_count;
};

static void index_add(struct index *index, struct span span)
{
    index->spans = array_grow(index->spans, index->count, sizeof span);
    index->spans[index->count++] = span;
}

/* Of several names for one address the public one sorts last, since a lookup takes the last. */
static int compare_spans(const void *first, const void *second)
{
    const struct span *a = first;
    const struct span *b = second;
    if (a->start != b->start || a->symbol == NULL)
        return COMPARE(a->start, b->start);
    int order = COMPARE(strspn(b->symbol, "_"), strspn(a->symbol, "_"));
    return order != 0 ? order : strcmp(b->symbol, a->symbol);
}

static void index_sort(struct index *index)
{
    if (index->count > 0)
        qsort(index->spans, index->count, sizeof *index->spans, compare_spans);
}

static struct span *index_find(const struct index *index, uint64_t address)
{
    size_t low = 0;
    size_t high = index->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->spans[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && address < index->spans[low - 1].end ? &index->spans[low - 1] : NULL;
}

static void index_ranges(struct index *index, Dwarf_Die *die, size_t unit)
{
    Dwarf_Addr base = 0;
    struct span span = {.die = *die, .unit = unit};
    ptrdiff_t next = 0;
    while ((next = dwarf_ranges(die, next, &base, &span.start, &span.end)) > 0)
        if (span.start > 1 && span.start < span.end) /* linkers put discarded code at 0 or 1 */
            index_add(index, span);
}

static void index_symbols(struct image *image, Dwfl_Module *module)
{
    for (int i = 0, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address = 0;
        GElf_Word section = 0;
        const char *name =
            dwfl_module_getsym_info(module, i, &symbol, &address, &section, NULL, NULL);
        if (name == NULL || section == SHN_UNDEF || symbol.st_size == 0)
            continue;
        int type = GELF_ST_TYPE(symbol.st_info);
        if (type == STT_FUNC || type == STT_OBJECT || type == STT_GNU_IFUNC)
            index_add(
                &image->symbols,
                (struct span){.start = address, .end = address + symbol.st_size, .symbol = name});
    }
    index_sort(&image->symbols);
}

/* `fd` is that of the module, which may be a debug file found far from its path. */
static Dwarf *open_dwarf(struct image *image, Dwfl_Module *module, int fd,
                         const char *debug_directory)
{
    Dwarf_Addr bias = 0;
    Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
    const char *debug_path = NULL;
    dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, &debug_path);
    char *own_path = text_of("/proc/self/fd/%d", fd);
    const char *path = debug_path != NULL ? debug_path : own_path;
    image->flaw = flaw_in_sections(path);
    if (image->flaw == NULL && dwarf != NULL)
        image->flaw = shared_part_attach(&image->shared, dwarf, path, debug_directory);
    free(own_path);
    return bias == 0 && !image->shared.foreign ? dwarf : NULL;
}

static void index_units(struct image *image, Dwarf *dwarf)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    Dwarf_Die split;
    uint8_t type = 0;
    while (dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, &split) == 0) {
        index_ranges(&image->unit_ranges, &die, image->unit_count);
        bool is_split = type == DW_UT_skeleton && split.addr != NULL;
        image->units = array_grow(image->units, image->unit_count, sizeof *image->units);
        image->units[image->unit_count++] = (struct unit){
            .die = is_split ? split : die, .hollow = type == DW_UT_skeleton && !is_split};
    }
    index_sort(&image->unit_ranges);
}

/* With neither a build id nor a link's checksum, libdw would take any file of a likely name. */
static int find_debuginfo(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                          const char *file, const char *link, GElf_Word checksum, char **found)
{
    const unsigned char *id = NULL;
    GElf_Addr address = 0;
    if (link == NULL && dwfl_module_build_id(module, &id, &address) <= 0)
        return -1;
    return dwfl_standard_find_debuginfo(module, user, name, base, file, link, checksum, found);
}

struct image *image_open(int fd, const char *path, const char *debug_directory)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debuginfo};
    struct image *image = must(calloc(1, sizeof *image));
    image->session = must(dwfl_begin(&callbacks));
    image->path = must(strdup(path));
    errno = 0;
    Dwfl_Module *module = dwfl_report_elf(image->session, path, path, fd, 0, true);
    dwfl_report_end(image->session, NULL, NULL);
    if (module == NULL && errno == ENOMEM)
        out_of_memory();
    if (module == NULL) {
        close(fd);
        image_close(image);
        return NULL;
    }
    index_symbols(image, module);
    Dwarf *dwarf = open_dwarf(image, module, fd, debug_directory);
    if (dwarf != NULL)
        index_units(image, dwarf);
    else if (errno == ENOMEM)
        out_of_memory();
    return image;
}

void image_close(struct image *image)
{
    if (image == NULL)
        return;
    for (size_t i = 0; i < image->unit_count; i++)
        free(image->units[i].functions.spans);
    for (size_t i = 0; i < image->path_count; i++)
        free(image->paths[i]);
    free(image->paths);
    free(image->units);
    free(image->unit_ranges.spans);
    free(image->symbols.spans);
    dwfl_end(image->session);
    shared_part_close(&image->shared);
    free(image->path);
    free(image->flaw);
    free(image);
}

const char *image_flaw(const struct image *image)
{
    return image->flaw;
}

const char *image_symbol_at(const struct image *image, uint64_t address, uint64_t *distance)
{
    const struct span *span = index_find(&image->symbols, address);
    if (span == NULL)
        return NULL;
    *distance = address - span->start;
    return span->symbol;
}

static int collect_function(Dwarf_Die *function, void *index)
{
    index_ranges(index, function, 0);
    return DWARF_CB_OK;
}

/* Replaces `scope` with the block or inlined call inside it that covers `address`. */
static bool descend(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_haspc(&child, address) > 0) {
            *scope = child;
            return true;
        }
    }
    return false;
}

/* The function at `address`, then the calls inlined there, outermost first. */
static size_t calls_at(struct unit *unit, uint64_t address, Dwarf_Die *calls)
{
    if (!unit->indexed) {
        dwarf_getfuncs(&unit->die, collect_function, &unit->functions, 0);
        index_sort(&unit->functions);
        unit->indexed = true;
    }
    const struct span *function = index_find(&unit->functions, address);
    if (function == NULL)
        return 0;
    Dwarf_Die scope = function->die;
    size_t count = 0;
    calls[count++] = scope;
    while (descend(&scope, address)) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        if (count == INLINE_DEPTH_MAX)
            return 0; /* the line would be in an inlined call that was left out */
        calls[count++] = scope;
    }
    return count;
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name, Dwarf_Word otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : otherwise;
}

/* `symbol` is the table's name for the same code. A static C++ function has no linkage name, and
 * its symbol says more than its bare name; in C a symbol adds only noise such as ".part.0". */
static const char *function_name(Dwarf_Die *function, const char *symbol)
{
    const char *linkage = string_attribute(function, DW_AT_linkage_name);
    if (linkage == NULL)
        linkage = string_attribute(function, DW_AT_MIPS_linkage_name);
    if (linkage == NULL)
        linkage = symbol;
    const char *name = string_attribute(function, DW_AT_name);
    bool mangled = strncmp(linkage, "_Z", 2) == 0 || strncmp(linkage, "_R", 2) == 0;
    return mangled || name == NULL ? linkage : name;
}

static void set_source(struct image *image, struct unit *unit, struct frame *frame,
                       const char *file, uint64_t line)
{
    frame->file = file != NULL ? file : "";
    frame->line = file != NULL ? (uint32_t)line : 0;
    const char *directory = string_attribute(&unit->die, DW_AT_comp_dir);
    if (file == NULL || *file == '/' || directory == NULL || *directory != '/')
        return;
    image->paths = array_grow(image->paths, image->path_count, sizeof *image->paths);
    frame->file = image->paths[image->path_count++] = text_of("%s/%s", directory, file);
}

static const char *call_file(struct unit *unit, Dwarf_Die *call)
{
    Dwarf_Files *files = NULL;
    if (dwarf_getsrcfiles(&unit->die, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, number_attribute(call, DW_AT_call_file, SIZE_MAX), NULL, NULL);
}

size_t image_code_at(struct image *image, uint64_t address,
                     struct frame frames[static INLINE_DEPTH_MAX])
{
    const struct span *covering = index_find(&image->symbols, address);
    const char *symbol = covering != NULL ? covering->symbol : "";
    frames[0] = (struct frame){.function = symbol, .symbol = symbol, .file = ""};
    const struct span *range = index_find(&image->unit_ranges, address);
    if (range == NULL)
        return 1;
    struct unit *unit = &image->units[range->unit];
    if (unit->hollow && image->flaw == NULL)
        image->flaw = flaw_of_split_units(image->path);

    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line = 0;
    if (dwarf_lineno(row, &line) == 0)
        set_source(image, unit, &frames[0], dwarf_linesrc(row, NULL, NULL), (uint64_t)line);

    Dwarf_Die calls[INLINE_DEPTH_MAX];
    size_t count = calls_at(unit, address, calls);
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die *call = &calls[count - 1 - i];
        frames[i].inlined = i + 1 < count;
        frames[i].function = function_name(call, frames[i].inlined ? "" : symbol);
        frames[i].symbol = frames[i].inlined ? string_attribute(call, DW_AT_name) : symbol;
        if (frames[i].inlined)
            set_source(image, unit, &frames[i + 1], call_file(unit, call),
                       number_attribute(call, DW_AT_call_line, 0));
    }
    return count > 0 ? count : 1;
}
