/* page.h - self-contained HTML pages that a script draws from a JSON document.
 *
 * Text from the user's program reaches the page only inside that document, and the page's policy
 * lets it load nothing and run no script but its own. */
#ifndef TOOLS_PAGE_H
#define TOOLS_PAGE_H

#include <jansson.h>
#include <stdio.h>

/* At file scope: defines `name` as the text of a file, whose path is from the project's root. */
#define EMBED(name, path)                                             \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n" \
            ".byte 0\n.popsection");                                  \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses): a declarator */

/* The scripts, which end with NULL, find an empty <main> and the document in the text of the
 * element "data". They set the title. */
void page_write(FILE *stream, const char *style, const char *const *scripts, const json_t *data);

#endif
