#include "tools/io/html_page.h"

/* In JSON a '<' can stand only inside a string, where an escape means the same. */
static int put_json_in_script(const char *text, size_t size, void *stream)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", stream);
        else
            fputc(text[i], stream);
    }
    return 0;
}

void page_write(FILE *stream, const struct page *page, const json_t *data)
{
    fprintf(stream,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
            "<title>gleaner</title>\n<style>\n%s</style>\n</head>\n<body>\n%s"
            "<script id=\"data\" type=\"application/json\">",
            page->style, page->body);
    json_dump_callback(data, put_json_in_script, stream, JSON_COMPACT | JSON_ENSURE_ASCII);
    fprintf(stream, "</script>\n<script>\n%s</script>\n</body>\n</html>\n", page->script);
}
