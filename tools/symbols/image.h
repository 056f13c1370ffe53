/* image.h - the names in one ELF file and its debug information. Addresses are the file's own. */
#ifndef TOOLS_SYMBOLS_IMAGE_H
#define TOOLS_SYMBOLS_IMAGE_H

#include "tools/report/report.h"

enum { INLINE_DEPTH_MAX = 64 };

/* Takes over `fd`. Returns NULL if it is no ELF file. `debug_directory` may be NULL. */
struct image *image_open(int fd, const char *path, const char *debug_directory);
void image_close(struct image *image);

/* Why the names given so far are worse than its debug information (debug_parts.h), or NULL. */
const char *image_flaw(const struct image *image);

/* Sets the function, file, line and `inlined` of at least one frame, innermost first, and returns
 * how many. Functions may be mangled. The strings last as long as the image. */
size_t image_code_at(struct image *image, uint64_t address,
                     struct frame frames[static INLINE_DEPTH_MAX]);

/* The symbol that covers `address`, and the distance from its start; or NULL. */
const char *image_symbol_at(const struct image *image, uint64_t address, uint64_t *distance);

#endif
