/* shape_names.h - says in words what blocks without a stack are (scan/report/shape_format.h). */
#ifndef TOOLS_SYMBOLS_SHAPE_NAMES_H
#define TOOLS_SYMBOLS_SHAPE_NAMES_H

#include "scan/report/shape_format.h"
#include "tools/symbols/symbolizer.h"

struct shape {
    struct gl_raw_shape raw;
    struct bytes type, contents;
};

/* Returns false if the tail of the record is malformed. */
bool shape_read(struct shape *shape, struct bytes tail);

/* `module` has the shape's pointer, or is NULL. As a holder, a class goes by its bare name. The
 * caller frees the result. */
char *shape_name(struct symbols *symbols, struct report *report, struct module *module,
                 const struct shape *shape, bool as_holder);

/* ", like ..." with the bytes of one block, or "". The caller frees it. */
char *shape_contents(const struct shape *shape);

#endif
