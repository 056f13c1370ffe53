/* symbolizer.h - turns a module's addresses into frames, opening each file once for many reports.
 */
#ifndef TOOLS_SYMBOLS_SYMBOLIZER_H
#define TOOLS_SYMBOLS_SYMBOLIZER_H

#include "tools/symbols/image.h"
#include "tools/symbols/locate.h"

struct symbols *symbols_new(struct search search);
void symbols_free(struct symbols *symbols);

/* Whether a file for the module can be found. */
bool symbols_have(struct symbols *symbols, const struct module *module);

/* Stores at least one frame for the code at `address`, innermost first, and returns how many.
 * `module` may be NULL. If its file cannot be found or read in full, the report gets a warning. */
size_t symbols_code_at(struct symbols *symbols, struct report *report, struct module *module,
                       uint64_t address, const struct frame *frames[static INLINE_DEPTH_MAX]);

/* The function or global that covers `address`, for the caller to free, and the distance from its
 * start; or NULL. */
char *symbols_symbol_at(struct symbols *symbols, struct report *report, struct module *module,
                        uint64_t address, uint64_t *distance);

/* "g_server+16", or the module and an offset. The caller frees it. */
char *symbols_data_at(struct symbols *symbols, struct report *report, struct module *module,
                      uint64_t address);

#endif
