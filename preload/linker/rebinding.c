#include "preload/linker/rebinding.h"

#include "preload/linker/next.h"
#include "preload/linker/symbols.h"
#include "scan/os/signal.h"
#include "scan/threads/safepoint.h"

#include <sys/mman.h>

/* So that one thread does not protect a page again while another writes to it. */
static struct gl_lock lock;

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
    const struct link_map *libc = gl_libc_module();
    if (libc)
        patch(libc, word, value);
}

void gl_withdraw_symbols(const char *prefix)
{
    const struct link_map *own = gl_own_module();
    struct gl_symbol_table table = gl_symbol_table_of(own);
    size_t bytes = table.count * sizeof *table.symbols, length = strlen(prefix);
    if (!protect(own, table.symbols, bytes, PROT_WRITE))
        return;
    for (Elf64_Sym *symbol = table.symbols; symbol < table.symbols + table.count; symbol++)
        if (symbol->st_value && !strncmp(table.names + symbol->st_name, prefix, length))
            symbol->st_value = 0; /* the loader takes that for no definition */
    protect(own, table.symbols, bytes, 0);
}

/* ---- Redirecting libc's symbols ---- */

/* clang-format off */
static const char *const always_redirected[] = {
    "malloc", "free", "calloc", "realloc", "reallocarray", "memalign", "aligned_alloc",
    "posix_memalign", "valloc", "pvalloc", "malloc_usable_size", "malloc_trim", "mallopt",
    "mallinfo", "mallinfo2", "malloc_info", "malloc_stats",
    /* libc's would return our handler, for the caller to chain to. */
    "sigaction", "signal", "sysv_signal", "sigset",
};

/* The other wrappers that have no GL_NEXT, which would list them. */
static const char *const unlisted_wrappers[] = {
    "sigignore", "siginterrupt", "sigaltstack", "syscall", "mq_send", "eventfd_write",
    "pidfd_send_signal",
};
/* clang-format on */

/* With its older versions and its aliases, as far as we define those. */
static void redirect(const struct link_map *libc, struct gl_symbol_table table, const char *name)
{
    GL_CHECK_LOCKED(&lock);
    const Elf64_Sym *named = gl_symbol_entry(libc, name);
    if (!named)
        return;
    Elf64_Addr value = named->st_value;
    for (size_t i = table.count; i-- > 0;) {
        const Elf64_Sym *symbol = &table.symbols[i];
        const char *alias = symbol->st_value == value ? table.names + symbol->st_name : NULL;
        uintptr_t ours = alias ? (uintptr_t)gl_symbol_in(gl_own_module(), alias) : 0;
        if (ours)
            patch(libc, &symbol->st_value, ours - libc->l_addr);
    }
}

static void redirect_wrappers(const struct link_map *libc, struct gl_symbol_table table)
{
    extern struct gl_next first_next[] GL_SECTION_BOUND("__start_gl_next");
    extern struct gl_next end_of_nexts[] GL_SECTION_BOUND("__stop_gl_next");
    /* Not where another library's wrapper lies between us and libc: that one might look up its own
     * next definition, and find us. */
    for (struct gl_next *next = first_next; next < end_of_nexts; next++)
        if (gl_symbol_entry(libc, next->name) && gl_next_find(next) && gl_next_is_glibc(next))
            redirect(libc, table, next->name);
    for (size_t i = 0; i < GL_COUNT(unlisted_wrappers); i++)
        redirect(libc, table, unlisted_wrappers[i]);
}

void gl_redirect_libc(bool wrappers)
{
    static _Atomic enum level { NOTHING, ALLOCATOR, WRAPPERS } done;
    enum level wanted = wrappers ? WRAPPERS : ALLOCATOR;
    if (done >= wanted || !gl_is_interposed())
        return;
    uint64_t mask = gl_signal_mask(SIG_BLOCK, ~GL_FAULT_SIGNALS);
    gl_defer_stops();
    gl_rebinding_lock();
    for (const struct link_map *part = gl_own_module(); part && done < wanted;
         part = part->l_next) {
        if (gl_area_has(&gl_heap.chunks.space, (uintptr_t)part))
            break; /* from here on, modules may be unloaded at any moment */
        if (!gl_module_is_glibc(part))
            continue;
        struct gl_symbol_table table = gl_symbol_table_of(part);
        if (wrappers)
            redirect_wrappers(part, table);
        for (size_t i = 0; done == NOTHING && i < GL_COUNT(always_redirected); i++)
            redirect(part, table, always_redirected[i]);
    }
    if (done < wanted)
        done = wanted;
    gl_rebinding_unlock();
    gl_allow_stops();
    gl_signal_mask(SIG_SETMASK, mask);
}

void gl_rebinding_lock(void)
{
    GL_CHECK("lock.stopped", gl_stops_are_deferred());
    gl_lock(&lock, GL_RANK_REBINDING);
}

void gl_rebinding_unlock(void)
{
    gl_unlock(&lock);
}
