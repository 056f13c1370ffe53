#include "preload/reporting/root_names.h"

#include "preload/linker/loaded.h"
#include "preload/linker/symbols.h"
#include "preload/stacks/ignored.h"
#include "preload/stacks/module_records.h"
#include "scan/cycle/inspection.h"
#include "scan/os/proc.h"
#include "scan/os/text.h"
#include "scan/threads/threads.h"

/* The extent of static TLS and the control block, on either side of the thread pointer. */
static size_t bytes_below, bytes_above;

/* glibc keeps both symbols for sanitizers and debuggers. Without them, a name is less precise. */
void gl_root_names_start(void)
{
    void (*get_size)(size_t *, size_t *) = gl_symbol("_dl_get_tls_static_info");
    const uint32_t *control_block_size = gl_symbol("_thread_db_sizeof_pthread");
    if (!get_size || !control_block_size)
        return;
    size_t size, alignment;
    get_size(&size, &alignment);
    bytes_above = *control_block_size;
    bytes_below = gl_excess(size, bytes_above);
}

/* The id of the thread whose static TLS or control block has `address`, or 0. */
static int tls_owner_of(uintptr_t address)
{
    GL_FOR_THREADS(thread)
    {
        uintptr_t pointer = thread->control_block;
        if (thread->tid > 0 && pointer && address >= pointer - bytes_below &&
            address < pointer + bytes_above)
            return thread->tid;
    }
    return 0;
}

/* The clone's parent is the process. */
static void read_thread_name(int tid, char *name, size_t size)
{
    char path[64];
    gl_format(path, sizeof path, "/proc/%ld/task/%d/comm", gl_sys(SYS_getppid), tid);
    long length = gl_read_file(path, name, size);
    name[length > 0 ? length - 1 : 0] = '\0'; /* without the newline */
}

void gl_write_root(struct gl_writer *writer, const struct gl_root *root, uintptr_t at)
{
    char thread_name[32];
    const char *text = "";
    struct gl_raw_step step = {.id = root->key};
    int tls_owner = tls_owner_of(at);
    if (root->kind == GL_ROOT_KERNEL) {
        step.kind = GL_STEP_KERNEL;
        text = root->what;
    } else if (gl_range_has(gl_ignored_range(), at)) {
        step.kind = GL_STEP_OTHER;
        text = "__lsan_ignore_object";
    } else if (tls_owner || root->kind == GL_ROOT_STACK || root->kind == GL_ROOT_REGISTERS) {
        step.kind = root->kind == GL_ROOT_STACK ? GL_STEP_STACK : GL_STEP_REGISTERS;
        if (tls_owner)
            step = (struct gl_raw_step){.kind = GL_STEP_TLS, .id = tls_owner};
        read_thread_name((int)step.id, thread_name, sizeof thread_name);
        text = thread_name;
    } else if (gl_module_in_clone(at)) {
        step = (struct gl_raw_step){.kind = GL_STEP_DATA, .address = at};
    } else {
        step = (struct gl_raw_step){.kind = GL_STEP_MAPPING,
                                    .address = root->mapping.start,
                                    .size = root->mapping.end - root->mapping.start};
    }
    gl_writer_record(writer, GL_RECORD_STEP, &step, sizeof step, text, strlen(text));
}

struct root_relay {
    gl_root_visitor *visit;
    void *context;
};

/* To the kernel, all but the first page of a module's .bss is an anonymous mapping. */
static void relay_root(void *context, const struct gl_root *root, uintptr_t at, uintptr_t address)
{
    const struct root_relay *relay = context;
    struct gl_root named = *root;
    struct gl_loaded module;
    if (root->kind == GL_ROOT_MAPPING && gl_loaded_at(at, &module))
        named.kind = GL_ROOT_DATA;
    relay->visit(relay->context, &named, at, address);
}

void gl_visit_named_roots(void *inspection, gl_root_visitor *visit, void *context)
{
    gl_inspection_roots(inspection, relay_root, &(struct root_relay){visit, context});
}
