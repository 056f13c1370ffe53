/* Lookups walk the hash tables themselves: dlsym allocates, and is no use in a signal handler. */
#include "preload/symbols.h"

#include "preload/host.h"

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

/* The default version of a function that the module defines. */
static Elf64_Sym *find_in(const struct link_map *module, const char *name)
{
    const uint32_t *header = table_of(module, DT_GNU_HASH);
    Elf64_Sym *symbols = (Elf64_Sym *)table_of(module, DT_SYMTAB);
    const char *names = table_of(module, DT_STRTAB);
    const Elf64_Half *versions = table_of(module, DT_VERSYM);
    if (!header || !symbols || !names || !header[0])
        return NULL;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    const uint32_t *buckets = header + 4 + 2 * (size_t)header[2], *chain = buckets + header[0];
    for (uint32_t index = buckets[hash % header[0]]; index >= header[1] && index; index++) {
        Elf64_Sym *symbol = &symbols[index];
        if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
            !(versions && versions[index] & HIDDEN_VERSION) &&
            !strcmp(names + symbol->st_name, name))
            return symbol;
        if (chain[index - header[1]] & 1)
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

static int protection_at(const struct link_map *module, uintptr_t address)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)module->l_addr;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(module->l_addr + header->e_phoff);
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++)
        if (segment->p_type == PT_LOAD &&
            address - module->l_addr - segment->p_vaddr < segment->p_memsz)
            return PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
                   (segment->p_flags & PF_W ? PROT_WRITE : 0);
    return PROT_READ;
}

static void redirect(const struct link_map *libc, const char *name)
{
    Elf64_Sym *symbol = find_in(libc, name);
    uintptr_t ours = address_in(own_module(), name);
    if (!symbol || !ours)
        return;
    uintptr_t page = gl_align_down((uintptr_t)&symbol->st_value, GL_PAGE);
    int protection = protection_at(libc, page);
    if (gl_sys(SYS_mprotect, page, GL_PAGE, protection | PROT_WRITE) < 0)
        return;
    symbol->st_value = ours - libc->l_addr;
    gl_sys(SYS_mprotect, page, GL_PAGE, protection);
}

void gl_redirect_libc(bool wrappers)
{
    static const char *const allocator[] = {"malloc",
                                            "free",
                                            "calloc",
                                            "realloc",
                                            "reallocarray",
                                            "memalign",
                                            "aligned_alloc",
                                            "posix_memalign",
                                            "valloc",
                                            "pvalloc",
                                            "malloc_usable_size",
                                            "malloc_trim",
                                            "sigaction",
                                            "signal",
                                            "sigaltstack",
                                            "syscall"};
    enum { ALLOCATOR_COUNT = 12 }; /* the rest are wrappers that call no next definition */
    extern struct gl_next first[] __asm__("__start_gl_next") __attribute__((visibility("hidden")));
    extern struct gl_next end[] __asm__("__stop_gl_next") __attribute__((visibility("hidden")));
    static struct gl_lock lock;
    static _Atomic size_t redirected;
    size_t wanted = wrappers ? GL_COUNT(allocator) : ALLOCATOR_COUNT;
    const struct link_map *libc = redirected < wanted ? next_with("gnu_get_libc_version") : NULL;
    if (!libc || !gl_try_lock(&lock))
        return;
    /* A wrapper that lies between us and libc might look its next definition up, and find us. */
    for (struct gl_next *next = first; wrappers && next < end; next++)
        if ((uintptr_t)gl_next_address(next) == address_in(libc, next->name))
            redirect(libc, next->name);
    for (; redirected < wanted; redirected++)
        redirect(libc, allocator[redirected]);
    gl_unlock(&lock);
}
