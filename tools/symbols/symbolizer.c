#include "tools/symbols/symbolizer.h"

#include "tools/io/terminal.h"

#include <errno.h>
#include <libiberty/demangle.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct symbols {
    struct search search;
    void *files; /* a tsearch tree of struct file */
};

struct file {
    char *identity;
    struct image *image; /* NULL if it could not be found */
    bool needs_root;     /* to take it from the process */
};

struct symbols *symbols_new(struct search search)
{
    struct symbols *symbols = must(calloc(1, sizeof *symbols));
    symbols->search = search;
    return symbols;
}

static void free_file(void *node)
{
    struct file *file = node;
    image_close(file->image);
    free(file->identity);
    free(file);
}

void symbols_free(struct symbols *symbols)
{
    tdestroy(symbols->files, free_file);
    free(symbols);
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const struct file *)a)->identity, ((const struct file *)b)->identity);
}

static const struct file *load(struct symbols *symbols, const struct module *module)
{
    struct file *file = must(calloc(1, sizeof *file));
    file->identity = text_of("%s %lu %lu %lu %s", module->build_id, module->raw.file_inode,
                             module->raw.file_size, module->raw.file_mtime_ns, module->path);
    struct file *known = *(struct file **)must(tsearch(file, &symbols->files, compare_files));
    if (known != file) {
        free_file(file);
        return known;
    }
    int fd = locate_module(module, &symbols->search);
    file->needs_root = fd < 0 && errno == EPERM;
    file->image = fd >= 0 ? image_open(fd, module->path, symbols->search.debug_directory) : NULL;
    return file;
}

bool symbols_have(struct symbols *symbols, const struct module *module)
{
    return load(symbols, module)->image != NULL;
}

static void warn(struct report *report, const struct module *module, const char *flaw)
{
    enum { WARNINGS_MAX = 64 };
    char *warning = text_of("%s %s", module->path, flaw);
    const char *text = report_string(report, warning);
    free(warning);
    bool said = report->warnings.count >= WARNINGS_MAX;
    for (size_t i = 0; !said && i < report->warnings.count; i++)
        said = report->warnings.items[i] == text;
    if (!said)
        report_append(report, &report->warnings, text);
}

static struct image *image_of(struct symbols *symbols, struct report *report, struct module *module)
{
    if (!module->sought) {
        module->sought = true;
        const struct file *file = load(symbols, module);
        module->image = file->image;
        if (file->needs_root)
            warn(report, module,
                 "has been replaced or deleted, so its frames have no names. Ask as root, who may "
                 "read the old file through the process, or give --debug-dir.");
        else if (file->image == NULL)
            warn(report, module,
                 "has been replaced, deleted or cannot be read, so its frames have no names.");
    }
    return module->image;
}

/* Drops a version such as "@@GLIBC_2.2.5", and demangles. */
static char *readable(const char *symbol)
{
    char *name = must(strndup(symbol, strcspn(symbol, "@")));
    char *demangled = cplus_demangle(name, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);
    if (demangled == NULL)
        return name;
    free(name);
    return demangled;
}

size_t symbols_code_at(struct symbols *symbols, struct report *report, struct module *module,
                       uint64_t address, const struct frame *frames[static INLINE_DEPTH_MAX])
{
    struct frame found[INLINE_DEPTH_MAX];
    found[0] = (struct frame){.function = "", .file = ""};
    uint64_t offset = module != NULL ? address - module->raw.bias : address;
    struct image *image = module != NULL ? image_of(symbols, report, module) : NULL;
    size_t count = image != NULL ? image_code_at(image, offset, found) : 1;
    if (image != NULL && image_flaw(image) != NULL)
        warn(report, module, image_flaw(image));
    for (size_t i = 0; i < count; i++) {
        char *function = readable(found[i].function);
        const char *versioned = found[i].symbol ?: "";
        char *symbol = must(strndup(versioned, strcspn(versioned, "@")));
        found[i].function = function;
        found[i].symbol = symbol;
        found[i].module = module != NULL ? module->path : "";
        found[i].build_id = module != NULL ? module->build_id : "";
        found[i].offset = offset;
        frames[i] = report_frame(report, &found[i]);
        free(function);
        free(symbol);
    }
    return count;
}

char *symbols_symbol_at(struct symbols *symbols, struct report *report, struct module *module,
                        uint64_t address, uint64_t *distance)
{
    struct image *image = image_of(symbols, report, module);
    const char *symbol =
        image != NULL ? image_symbol_at(image, address - module->raw.bias, distance) : NULL;
    return symbol != NULL ? readable(symbol) : NULL;
}

char *symbols_data_at(struct symbols *symbols, struct report *report, struct module *module,
                      uint64_t address)
{
    if (module == NULL)
        return text_of("data at 0x%lx", address);
    uint64_t distance = 0;
    char *name = symbols_symbol_at(symbols, report, module, address, &distance);
    if (name == NULL)
        return text_of("data at %s+0x%lx", basename(module->path), address - module->raw.bias);
    if (distance == 0)
        return name;
    char *inside = text_of("%s+%lu", name, distance);
    free(name);
    return inside;
}
