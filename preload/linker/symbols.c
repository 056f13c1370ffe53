/* Lookups walk the hash tables themselves: dlsym allocates, and is no use in a signal handler. */
#include "preload/linker/symbols.h"

#include "preload/host/host.h"
#include "scan/os/safe_read.h"

#include <elf.h>

enum { HIDDEN_VERSION = 0x8000 };

static const Elf64_Dyn *entry_of(const struct link_map *module, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry;
    return NULL;
}

static const void *table_of(const struct link_map *module, Elf64_Sxword tag)
{
    const Elf64_Dyn *entry = entry_of(module, tag);
    if (!entry)
        return NULL;
    uintptr_t address = entry->d_un.d_ptr; /* relocated unless the section is read-only */
    return (const void *)(address < module->l_addr ? address + module->l_addr : address);
}

/* Has no buckets if the module has no GNU hash table. */
struct hash_table {
    uint32_t bucket_count, first_symbol;
    const uint32_t *buckets, *chain;
};

static struct hash_table hash_table_of(const struct link_map *module)
{
    const uint32_t *header = table_of(module, DT_GNU_HASH);
    if (!header)
        return (struct hash_table){0};
    const uint32_t *buckets = header + 4 + 2 * (size_t)header[2];
    return (struct hash_table){header[0], header[1], buckets, buckets + header[0]};
}

static Elf64_Sym *if_defines(const struct link_map *module, size_t index, const char *name)
{
    Elf64_Sym *symbol = (Elf64_Sym *)table_of(module, DT_SYMTAB) + index;
    int type = ELF64_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_OBJECT) ||
        strcmp((const char *)table_of(module, DT_STRTAB) + symbol->st_name, name) != 0)
        return NULL;
    const Elf64_Half *versions = table_of(module, DT_VERSYM);
    bool hidden = versions && versions[index] & HIDDEN_VERSION;
    return hidden && module->l_ld != _DYNAMIC ? NULL : symbol;
}

static Elf64_Sym *find_by_old_hash(const struct link_map *module, const char *name)
{
    const uint32_t *header = table_of(module, DT_HASH);
    if (!header || !header[0])
        return NULL;
    const uint32_t *buckets = header + 2, *chain = buckets + header[0];
    uint32_t hash = 0;
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (unsigned char)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    Elf64_Sym *symbol = NULL;
    for (uint32_t index = buckets[hash % header[0]]; index && !symbol; index = chain[index])
        symbol = if_defines(module, index, name);
    return symbol;
}

Elf64_Sym *gl_symbol_entry(const struct link_map *module, const char *name)
{
    struct hash_table table = hash_table_of(module);
    if (!table.bucket_count)
        return find_by_old_hash(module, name);
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    for (uint32_t index = table.buckets[hash % table.bucket_count];
         index >= table.first_symbol && index; index++) {
        uint32_t link = table.chain[index - table.first_symbol];
        Elf64_Sym *symbol = (link | 1) == (hash | 1) ? if_defines(module, index, name) : NULL;
        if (symbol || link & 1)
            return symbol;
    }
    return NULL;
}

void *gl_symbol_in(const struct link_map *module, const char *name)
{
    const Elf64_Sym *symbol = module ? gl_symbol_entry(module, name) : NULL;
    return symbol && symbol->st_value ? (void *)(module->l_addr + symbol->st_value) : NULL;
}

const struct link_map *gl_module_with(const struct link_map *module, const char *name)
{
    while (module && !gl_symbol_in(module, name))
        module = module->l_next;
    return module;
}

static size_t number_of(const struct link_map *module, Elf64_Sxword tag)
{
    const Elf64_Dyn *entry = entry_of(module, tag);
    return entry ? entry->d_un.d_val : 0;
}

static bool any_refers_to(const struct link_map *module, const Elf64_Rela *relocations,
                          size_t first, size_t bytes, const char *name)
{
    const Elf64_Sym *symbols = table_of(module, DT_SYMTAB);
    const char *names = table_of(module, DT_STRTAB);
    for (size_t i = first; relocations && symbols && names && i < bytes / sizeof *relocations;
         i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (symbol->st_shndx == SHN_UNDEF && !strcmp(names + symbol->st_name, name))
            return true;
    }
    return false;
}

/* By the relocations, since the hash tables list only definitions. */
bool gl_is_imported(const char *name)
{
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next)
        if (any_refers_to(module, table_of(module, DT_RELA), number_of(module, DT_RELACOUNT),
                          number_of(module, DT_RELASZ), name) ||
            any_refers_to(module, table_of(module, DT_JMPREL), 0, number_of(module, DT_PLTRELSZ),
                          name))
            return true;
    return false;
}

void *gl_symbol(const char *name)
{
    return gl_symbol_in(gl_module_with(_r_debug.r_map, name), name);
}

const struct link_map *gl_own_module(void)
{
    const struct link_map *module = _r_debug.r_map;
    while (module && module->l_ld != _DYNAMIC)
        module = module->l_next;
    return module;
}

const struct link_map *gl_next_module_with(const char *name)
{
    const struct link_map *own = gl_own_module();
    return own ? gl_module_with(own->l_next, name) : NULL;
}

const struct link_map *gl_libc_module(void)
{
    return gl_next_module_with("gnu_get_libc_version");
}

bool gl_is_interposed(void)
{
    return gl_libc_module() != NULL;
}

/* The libraries that the program started with stay. Their link maps are not in our heap. */
bool gl_module_may_be_unloaded(const struct link_map *module)
{
    const Elf64_Dyn *flags = entry_of(module, DT_FLAGS_1);
    return gl_area_has(&gl_heap.chunks.space, (uintptr_t)module) &&
           !(flags && flags->d_un.d_val & DF_1_NODELETE);
}

const Elf64_Ehdr *gl_module_header(const struct link_map *module)
{
    char magic[SELFMAG];
    if (gl_safe_read(magic, module->l_addr, SELFMAG) && !memcmp(magic, ELFMAG, SELFMAG))
        return (const Elf64_Ehdr *)module->l_addr;
    /* A prelinked library does not begin at 0. Its hash table follows its headers. */
    uintptr_t page = gl_is_readable((uintptr_t)module->l_ld, sizeof *module->l_ld)
                         ? gl_align_down((uintptr_t)table_of(module, DT_GNU_HASH), GL_PAGE)
                         : 0;
    return gl_safe_read(magic, page, SELFMAG) && !memcmp(magic, ELFMAG, SELFMAG)
               ? (const Elf64_Ehdr *)page
               : NULL;
}

/* The hashed symbols end with the chain of the last bucket. */
struct gl_symbol_table gl_symbol_table_of(const struct link_map *module)
{
    struct hash_table table = hash_table_of(module);
    size_t last = table.first_symbol;
    for (size_t i = 0; i < table.bucket_count; i++)
        last = gl_max(last, table.buckets[i]);
    while (table.chain && !(table.chain[last - table.first_symbol] & 1))
        last++;
    return (struct gl_symbol_table){(Elf64_Sym *)table_of(module, DT_SYMTAB),
                                    table_of(module, DT_STRTAB), last + 1};
}

/* Before glibc 2.34, these have functions of their own and copies of some of libc's. */
bool gl_module_is_glibc(const struct link_map *module)
{
    static const char *const parts[] = {"libc.so.6", "libpthread.so.0", "librt.so.1", "libdl.so.2",
                                        "libanl.so.1"};
    const Elf64_Dyn *name = entry_of(module, DT_SONAME);
    for (size_t i = 0; name && i < GL_COUNT(parts); i++)
        if (!strcmp((const char *)table_of(module, DT_STRTAB) + name->d_un.d_val, parts[i]))
            return true;
    return false;
}
