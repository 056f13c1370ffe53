/* Lookups walk the hash tables themselves: dlsym allocates, and is no use in a signal handler. */
#include "preload/linker/symbols.h"

#include "preload/host/host.h"
#include "preload/linker/glibc.h"
#include "scan/os/safe_read.h"
#include "scan/threads/safepoint.h"
#include "scan/threads/threads.h"

#include <elf.h>
#include <sys/mman.h>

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

static Elf64_Sym *find_in(const struct link_map *module, const char *name)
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
    const Elf64_Sym *symbol = module ? find_in(module, name) : NULL;
    return symbol && symbol->st_value ? (void *)(module->l_addr + symbol->st_value) : NULL;
}

const struct link_map *gl_module_with(const struct link_map *module, const char *name)
{
    while (module && !gl_symbol_in(module, name))
        module = module->l_next;
    return module;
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

static const struct link_map *next_with(const char *name)
{
    const struct link_map *own = gl_own_module();
    return own ? gl_module_with(own->l_next, name) : NULL;
}

bool gl_is_interposed(void)
{
    return next_with("gnu_get_libc_version") != NULL;
}

/* The link maps of the libraries that the program started with are not in our heap. */
static bool may_be_unloaded(const struct link_map *module)
{
    const Elf64_Dyn *flags = entry_of(module, DT_FLAGS_1);
    return gl_area_has(&gl_heap.chunks.space, (uintptr_t)module) &&
           !(flags && flags->d_un.d_val & DF_1_NODELETE);
}

void *gl_next_find(struct gl_next *next)
{
    void *address = gl_peek(&next->address), *none = NULL;
    if (address)
        return address;
    const struct link_map *module = next_with(next->name);
    address = gl_symbol_in(module, next->name);
    if (!address || may_be_unloaded(module))
        return address;
    return atomic_compare_exchange_strong(&next->address, &none, address) ? address : none;
}

void *gl_next_resolve(struct gl_next *next)
{
    void *address = gl_next_find(next);
    return address ? address : gl_glibc_substitute(next->name);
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

/* PROT_NONE outside the module. */
static int protection_at(const struct link_map *module, uintptr_t address)
{
    const Elf64_Ehdr *header = gl_module_header(module);
    if (!header)
        return PROT_NONE;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)((uintptr_t)header + header->e_phoff);
    int protection = PROT_NONE;
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        struct gl_range range = gl_range_at(module->l_addr + segment->p_vaddr, segment->p_memsz);
        if (segment->p_type == PT_GNU_RELRO && address >= gl_align_down(range.start, GL_PAGE) &&
            address < gl_align_down(range.end, GL_PAGE))
            return PROT_READ;
        if (segment->p_type == PT_LOAD && gl_range_has(range, address))
            protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
                         (segment->p_flags & PF_W ? PROT_WRITE : 0);
    }
    return protection;
}

/* With `extra` at 0, gives the pages their usual protection back. */
static bool protect(const struct link_map *module, const void *start, size_t size, int extra)
{
    struct gl_range pages = gl_range_pages(gl_range_at((uintptr_t)start, size));
    int protection = protection_at(module, (uintptr_t)start);
    return protection &&
           gl_sys(SYS_mprotect, pages.start, pages.end - pages.start, protection | extra) == 0;
}

static void patch(const struct link_map *module, const void *word, uintptr_t value)
{
    if (!protect(module, word, sizeof value, PROT_WRITE))
        return;
    *(volatile uintptr_t *)word = value;
    protect(module, word, sizeof value, 0);
}

void gl_patch_libc(const void *word, uintptr_t value)
{
    const struct link_map *libc = next_with("gnu_get_libc_version");
    if (libc)
        patch(libc, word, value);
}

/* The hashed symbols end with the chain of the last bucket. */
static size_t symbol_count(const struct link_map *module)
{
    struct hash_table table = hash_table_of(module);
    size_t last = table.first_symbol;
    for (size_t i = 0; i < table.bucket_count; i++)
        last = gl_max(last, table.buckets[i]);
    while (table.chain && !(table.chain[last - table.first_symbol] & 1))
        last++;
    return last + 1;
}

void gl_withdraw_symbols(const char *prefix)
{
    const struct link_map *own = gl_own_module();
    Elf64_Sym *symbols = (Elf64_Sym *)table_of(own, DT_SYMTAB);
    const char *names = table_of(own, DT_STRTAB);
    size_t count = symbol_count(own), length = strlen(prefix);
    if (!protect(own, symbols, count * sizeof *symbols, PROT_WRITE))
        return;
    for (Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++)
        if (symbol->st_value && !strncmp(names + symbol->st_name, prefix, length))
            symbol->st_value = 0; /* the loader takes that for no definition */
    protect(own, symbols, count * sizeof *symbols, 0);
}

/* With its older versions and its aliases, as far as we define those. */
static void redirect(const struct link_map *libc, size_t count, const char *name)
{
    const Elf64_Sym *named = find_in(libc, name);
    if (!named)
        return;
    Elf64_Sym *symbols = (Elf64_Sym *)table_of(libc, DT_SYMTAB);
    const char *names = table_of(libc, DT_STRTAB);
    Elf64_Addr value = named->st_value;
    for (size_t i = count; i-- > 0;) {
        const char *alias = symbols[i].st_value == value ? names + symbols[i].st_name : NULL;
        uintptr_t ours = alias ? (uintptr_t)gl_symbol_in(gl_own_module(), alias) : 0;
        if (ours)
            patch(libc, &symbols[i].st_value, ours - libc->l_addr);
    }
}

/* Before glibc 2.34, these have functions of their own and copies of some of libc's. */
static bool is_part_of_glibc(const struct link_map *module)
{
    static const char *const parts[] = {"libc.so.6", "libpthread.so.0", "librt.so.1", "libdl.so.2",
                                        "libanl.so.1"};
    const Elf64_Dyn *name = entry_of(module, DT_SONAME);
    for (size_t i = 0; name && i < GL_COUNT(parts); i++)
        if (!strcmp((const char *)table_of(module, DT_STRTAB) + name->d_un.d_val, parts[i]))
            return true;
    return false;
}

bool gl_next_is_glibc(const struct gl_next *next)
{
    const struct link_map *module = next_with(next->name);
    return module && is_part_of_glibc(module);
}

void gl_redirect_libc(bool wrappers)
{
    /* clang-format off */
    static const char *const names[] = {
        "malloc", "free", "calloc", "realloc", "reallocarray", "memalign", "aligned_alloc",
        "posix_memalign", "valloc", "pvalloc", "malloc_usable_size", "malloc_trim", "mallopt",
        "mallinfo", "mallinfo2", "malloc_info", "malloc_stats",
        /* libc's would return our handler, for the caller to chain to. */
        "sigaction", "signal", "sysv_signal", "sigset",
        /* The other wrappers that call no next definition. */
        "sigignore", "siginterrupt", "sigaltstack", "syscall", "mq_send", "eventfd_write", "pidfd_send_signal",
    };
    /* clang-format on */
    enum { ALWAYS_COUNT = 21 };
    extern struct gl_next first[] __asm__("__start_gl_next") __attribute__((visibility("hidden")));
    extern struct gl_next end[] __asm__("__stop_gl_next") __attribute__((visibility("hidden")));
    static _Atomic size_t redirected;
    size_t wanted = wrappers ? GL_COUNT(names) : ALWAYS_COUNT;
    if (redirected >= wanted || !gl_is_interposed())
        return;
    gl_host_init();
    uint64_t mask = gl_signal_mask(SIG_BLOCK, ~GL_FAULT_SIGNALS);
    gl_defer_stops();
    gl_threads_lock(); /* borrowed, since fork takes care of it */
    for (const struct link_map *part = gl_own_module(); part && redirected < wanted;
         part = part->l_next) {
        if (gl_area_has(&gl_heap.chunks.space, (uintptr_t)part))
            break; /* from here on, modules may be unloaded at any moment */
        if (!is_part_of_glibc(part))
            continue;
        size_t count = symbol_count(part);
        /* A wrapper between us and libc might look its next definition up, and find us. */
        for (struct gl_next *next = first; wrappers && next < end; next++)
            if (find_in(part, next->name) && gl_next_find(next) && gl_next_is_glibc(next))
                redirect(part, count, next->name);
        for (size_t i = redirected; i < wanted; i++)
            redirect(part, count, names[i]);
    }
    redirected = gl_max(redirected, wanted);
    gl_threads_unlock();
    gl_allow_stops();
    gl_signal_mask(SIG_SETMASK, mask);
}
