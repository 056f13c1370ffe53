#include "tools/page.h"

#include "tools/terminal.h"

#include <stdlib.h>

/* In JSON, '<' can only be inside a string, where the escape means the same and ends no tag. */
static void put_data(FILE *stream, const json_t *data)
{
    char *text = must(json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(15)));
    for (const char *at = text; *at != '\0'; at++) {
        if (*at == '<')
            fputs("\\u003c", stream);
        else
            fputc(*at, stream);
    }
    free(text);
}

void page_write(FILE *stream, const char *style, const char *const *scripts, const json_t *data)
{
    /* The nonce can be fixed, as no markup comes from the data. It rules out inline handlers. */
    fprintf(stream,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "style-src 'unsafe-inline'; script-src 'nonce-gleaner'\">\n"
            "<title>gleaner</title>\n<style>\n%s</style>\n<main></main>\n"
            "<noscript>This page is drawn by a script.</noscript>\n"
            "<script id=\"data\" type=\"application/json\">",
            style);
    put_data(stream, data);
    fputs("</script>\n", stream);
    for (; *scripts != NULL; scripts++)
        fprintf(stream, "<script nonce=\"gleaner\">\n%s</script>\n", *scripts);
    fputs("</html>\n", stream);
}
