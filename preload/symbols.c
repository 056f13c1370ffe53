/* Lookups walk the hash tables themselves: dlsym allocates, and is no use in a signal handler. */
#include "preload/symbols.h"

#include "preload/host.h"
#include "scan/os/safepoint.h"
#include "scan/world/threads.h"

#include <elf.h>
#include <link.h>
#include <sys/mman.h>

enum { HIDDEN_VERSION = 0x8000 };

static const void *table_of(const struct link_map *module, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        uintptr_t address = entry->d_un.d_ptr;
        if (entry->d_tag == tag) /* the loader relocates it unless the section is read-only */
            return (const void *)(address < module->l_addr ? address + module->l_addr : address);
    }
    return NULL;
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

/* The default version of a function that the module defines. */
static Elf64_Sym *find_in(const struct link_map *module, const char *name)
{
    struct hash_table table = hash_table_of(module);
    Elf64_Sym *symbols = (Elf64_Sym *)table_of(module, DT_SYMTAB);
    const char *names = table_of(module, DT_STRTAB);
    const Elf64_Half *versions = table_of(module, DT_VERSYM);
    if (!table.bucket_count || !symbols || !names)
        return NULL;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    for (uint32_t index = table.buckets[hash % table.bucket_count];
         index >= table.first_symbol && index; index++) {
        Elf64_Sym *symbol = &symbols[index];
        if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
            !(versions && versions[index] & HIDDEN_VERSION) &&
            !strcmp(names + symbol->st_name, name))
            return symbol;
        if (table.chain[index - table.first_symbol] & 1)
            break;
    }
    return NULL;
}

static const struct link_map *own_module(void)
{
    const struct link_map *module = _r_debug.r_map;
    while (module && module->l_ld != _DYNAMIC)
        module = module->l_next;
    return module;
}

static const struct link_map *next_with(const char *name)
{
    const struct link_map *module = own_module();
    while (module && (module = module->l_next) && !find_in(module, name))
        continue;
    return module;
}

static uintptr_t address_in(const struct link_map *module, const char *name)
{
    const Elf64_Sym *symbol = module ? find_in(module, name) : NULL;
    return symbol ? module->l_addr + symbol->st_value : 0;
}

void *gl_next_resolve(struct gl_next *next)
{
    void *none = NULL, *address = (void *)address_in(next_with(next->name), next->name);
    return atomic_compare_exchange_strong(&next->address, &none, address) ? address : none;
}

bool gl_next_is_glibc(const struct gl_next *next)
{
    const struct link_map *module = next_with(next->name);
    const char *names = module ? table_of(module, DT_STRTAB) : NULL;
    for (const Elf64_Dyn *entry = names ? module->l_ld : NULL; entry && entry->d_tag; entry++) {
        const char *name = entry->d_tag == DT_SONAME ? names + entry->d_un.d_val : "";
        if (!strcmp(name, "libc.so.6") || !strcmp(name, "libpthread.so.0") ||
            !strcmp(name, "librt.so.1") || !strcmp(name, "libanl.so.1"))
            return true;
    }
    return false;
}

/* PROT_NONE outside the module. */
static int protection_at(const struct link_map *module, uintptr_t address)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)module->l_addr;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(module->l_addr + header->e_phoff);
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

static void patch(const struct link_map *module, const void *word, uintptr_t value)
{
    uintptr_t page = gl_align_down((uintptr_t)word, GL_PAGE);
    int protection = protection_at(module, (uintptr_t)word);
    if (!protection || gl_sys(SYS_mprotect, page, GL_PAGE, protection | PROT_WRITE) < 0)
        return;
    *(volatile uintptr_t *)word = value;
    gl_sys(SYS_mprotect, page, GL_PAGE, protection);
}

void gl_patch_libc(const void *word, uintptr_t value)
{
    const struct link_map *libc = next_with("gnu_get_libc_version");
    if (libc && libc->l_addr) /* a prelinked one has its headers elsewhere */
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
        uintptr_t ours =
            symbols[i].st_value == value ? address_in(own_module(), names + symbols[i].st_name) : 0;
        if (ours)
            patch(libc, &symbols[i].st_value, ours - libc->l_addr);
    }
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
    const struct link_map *libc = redirected < wanted ? next_with("gnu_get_libc_version") : NULL;
    if (!libc)
        return;
    size_t count = symbol_count(libc);
    gl_host_init();
    uint64_t mask = gl_signal_mask(SIG_BLOCK, ~GL_FAULT_SIGNALS);
    gl_defer_stops();
    gl_lock(&gl_threads.lock); /* borrowed, since fork takes care of it */
    /* A wrapper that lies between us and libc might look its next definition up, and find us. */
    for (struct gl_next *next = first; wrappers && next < end; next++)
        if ((uintptr_t)gl_next_address(next) == address_in(libc, next->name))
            redirect(libc, count, next->name);
    for (; redirected < wanted; redirected++)
        redirect(libc, count, names[redirected]);
    gl_unlock(&gl_threads.lock);
    gl_allow_stops();
    gl_signal_mask(SIG_SETMASK, mask);
}
