#include "preload/reporting/blind_spots.h"

#include "preload/host/host.h"
#include "preload/host/names.h"
#include "preload/linker/symbols.h"
#include "scan/os/text.h"
#include "scan/report/runtimes.h"

#define NOTABLE_BYTES (32 * GL_MIB)

static bool has_own_malloc;
static bool switched[GL_COUNT(gl_runtimes)]; /* to malloc, when the process started */

void gl_blind_spots_start(void)
{
    has_own_malloc = gl_symbol("malloc") != gl_symbol_in(gl_own_module(), "malloc");
    for (size_t i = 0; i < GL_COUNT(gl_runtimes); i++) {
        const struct gl_runtime *runtime = &gl_runtimes[i];
        const char *value = runtime->variable ? gl_environment(runtime->variable) : NULL;
        switched[i] = value && strstr(value, runtime->value);
    }
}

bool gl_saw_no_allocation(void)
{
    return has_own_malloc && gl_heap_handed_bytes(&gl_heap) == 0;
}

__attribute__((format(printf, 2, 3))) static void warn(struct gl_writer *writer, const char *format,
                                                       ...)
{
    char sentence[256];
    va_list arguments;
    va_start(arguments, format);
    size_t length = gl_vformat(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    gl_writer_record(writer, GL_RECORD_WARNING, NULL, 0, sentence, length);
}

void gl_blind_spots_write(struct gl_writer *writer, const struct gl_raw_account *account)
{
    if (has_own_malloc && !gl_saw_no_allocation())
        warn(writer, "The program has a malloc of its own: only what reaches glibc's is checked.");
    for (size_t i = 0; i < GL_COUNT(gl_runtimes); i++) {
        const struct gl_runtime *runtime = &gl_runtimes[i];
        if (switched[i] || !gl_symbol(runtime->symbol))
            continue;
        if (runtime->variable)
            warn(writer, "Blocks from %s are not checked: %s=%s hands them to gleaner.",
                 runtime->name, runtime->variable, runtime->value);
        else
            warn(writer, "Blocks from the interface of %s are not checked.", runtime->name);
    }
    const uint64_t *parts = account ? account->parts : NULL;
    if (parts && parts[GL_PART_ANONYMOUS] > gl_max(parts[GL_PART_FREE], NOTABLE_BYTES))
        warn(writer,
             "%lu MiB of anonymous memory lie outside the heap: blocks that the program carves "
             "from that are not checked.",
             parts[GL_PART_ANONYMOUS] / GL_MIB);
}
