/* html_page.h - self-contained HTML pages: a fixed template, and data that stays data. */
#ifndef TOOLS_IO_HTML_PAGE_H
#define TOOLS_IO_HTML_PAGE_H

#include <jansson.h>
#include <stdio.h>

/* Defines `name` as the text of a file, given from the root of the source tree. */
#define EMBED(name, path)                                                                   \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT(*-parentheses) */

struct page {
    const char *style, *body, *script;
};

/* The script finds `data` as JSON in the element with the id "data". It must put that text on the
 * page through textContent only. The page's policy forbids it every request. */
void page_write(FILE *stream, const struct page *page, const json_t *data);

#endif
