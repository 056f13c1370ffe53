#include "preload/linker/loaded.h"

#include "preload/linker/symbols.h"
#include "scan/os/safe_read.h"

#include <sys/auxv.h>

enum { MOST_MODULES = 1 << 16 };

/* struct dl_find_object, which older headers lack. */
struct found_object {
    uint64_t flags;
    void *start, *end;
    const struct link_map *map;
    void *frame_table;
    uint64_t reserved[7];
};

/* `copy` has the public fields of `map`. Returns whether the module covers `address`. */
static bool describe(const struct link_map *map, const struct link_map *copy, uintptr_t address,
                     struct gl_loaded *loaded)
{
    *loaded =
        (struct gl_loaded){map, (const Elf64_Phdr *)getauxval(AT_PHDR), getauxval(AT_PHNUM), 0};
    if (map != _r_debug.r_map) {
        const Elf64_Ehdr *file = gl_module_header(copy);
        if (!file || file->e_phoff + file->e_phnum * sizeof(Elf64_Phdr) > GL_PAGE)
            return false;
        loaded->segments = (const Elf64_Phdr *)((uintptr_t)file + file->e_phoff);
        loaded->segment_count = file->e_phnum;
    }
    bool covers = false;
    for (size_t i = 0; i < loaded->segment_count; i++) {
        const Elf64_Phdr *segment = &loaded->segments[i];
        struct gl_range range = gl_range_at(copy->l_addr + segment->p_vaddr, segment->p_memsz);
        covers |= segment->p_type == PT_LOAD && gl_range_has(gl_range_pages(range), address);
        if (segment->p_type == PT_GNU_EH_FRAME)
            loaded->frame_table = range.start;
    }
    return covers;
}

/* Before glibc 2.35. Modules do not interleave, so only those whose dynamic sections lie next to
 * the address can cover it. Another thread may be freeing a link map as it is read. */
static bool search_link_maps(uintptr_t address, struct gl_loaded *loaded)
{
    struct {
        const struct link_map *map;
        struct link_map copy;
        uintptr_t distance;
    } nearest[2] = {{.distance = UINTPTR_MAX}, {.distance = UINTPTR_MAX}};
    const struct link_map *map = _r_debug.r_map;
    struct link_map copy;
    for (size_t i = 0; map && i < MOST_MODULES; i++, map = copy.l_next) {
        if (!gl_safe_read(&copy, (uintptr_t)map, sizeof copy))
            break;
        uintptr_t dynamic = (uintptr_t)copy.l_ld;
        bool below = dynamic < address;
        uintptr_t distance = below ? address - dynamic : dynamic - address;
        if (distance < nearest[below].distance)
            nearest[below] = (__typeof__(*nearest)){map, copy, distance};
    }
    for (size_t i = 0; i < GL_COUNT(nearest); i++)
        if (nearest[i].map && describe(nearest[i].map, &nearest[i].copy, address, loaded))
            return true;
    return false;
}

static int (*find_object)(void *, struct found_object *);

void gl_loaded_init(void)
{
    find_object = gl_symbol("_dl_find_object");
}

bool gl_loaded_at(uintptr_t address, struct gl_loaded *loaded)
{
    struct found_object object;
    if (!find_object)
        return search_link_maps(address, loaded);
    return find_object((void *)address, &object) == 0 &&
           describe(object.map, object.map, address, loaded);
}
