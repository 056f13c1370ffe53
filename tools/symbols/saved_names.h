/* saved_names.h - names for the frames that a JSON report was saved without. */
#ifndef TOOLS_SYMBOLS_SAVED_NAMES_H
#define TOOLS_SYMBOLS_SAVED_NAMES_H

#include "tools/symbols/symbolizer.h"

#include <jansson.h>

/* Rewrites each frame that has a build id but no line, and the phrases and warnings about it.
 * Returns false if there were such frames and none was improved. `document` need not be valid. */
bool name_saved_report(struct symbols *symbols, json_t *document);

#endif
