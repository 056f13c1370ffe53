#include "tools/doctor/doctor.h"

#include "tools/io/terminal.h"
#include "tools/stats/document.h"

#include <stdlib.h>
#include <string.h>

void findings_add(struct findings *findings, const char *subject, enum health health,
                  const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *detail = vtext_of(format, arguments);
    va_end(arguments);
    findings->items =
        must(reallocarray(findings->items, findings->count + 1, sizeof(struct finding)));
    findings->items[findings->count++] =
        (struct finding){findings->section, subject, health, detail};
}

static const struct {
    const char *word;
    enum colour colour;
} healths[] = {
    [HEALTH_OK] = {"ok", COLOUR_GREEN},
    [HEALTH_WARNING] = {"warning", COLOUR_YELLOW},
    [HEALTH_FATAL] = {"fatal", COLOUR_RED},
};

/* A file name need not be UTF-8, but JSON must be. */
static json_t *json_text(char *text)
{
    json_t *string = json_string(text);
    if (string != NULL)
        return string;
    for (char *at = text; *at != '\0'; at++)
        if ((unsigned char)*at >= 0x80)
            *at = '?';
    return must(json_string(text));
}

json_t *doctor_document(const struct findings *findings, bool usable)
{
    json_t *list = must(json_array());
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        json_array_append_new(list,
                              json_pack("{ss ss ss so}", "section", finding->section, "subject",
                                        finding->subject, "status", healths[finding->health].word,
                                        "detail", json_text(finding->detail)));
    }
    return must(json_pack("{si ss sb so}", "version", 1, "kind", "doctor", "usable", usable,
                          "findings", list));
}

void doctor_write_text(FILE *out, const json_t *document)
{
    enum { SUBJECT_WIDTH = 14 };
    const json_t *findings = value_at(document, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        const char *section = string_at(finding, "section"),
                   *subject = string_at(finding, "subject");
        if (i == 0 || strcmp(section, string_at(json_array_get(findings, i - 1), "section")) != 0) {
            fprintf(out, "%s%s", i == 0 ? "" : "\n", colour(out, COLOUR_BOLD));
            put_untrusted(out, section);
            fprintf(out, "%s\n", colour(out, COLOUR_RESET));
        }
        enum health health = HEALTH_OK;
        while (health < HEALTH_FATAL &&
               strcmp(healths[health].word, string_at(finding, "status")) != 0)
            health++;
        fputs("  ", out);
        put_untrusted(out, subject);
        fprintf(out, "%*s %s%-8s%s",
                strlen(subject) < SUBJECT_WIDTH ? SUBJECT_WIDTH - (int)strlen(subject) : 0, "",
                colour(out, healths[health].colour), healths[health].word,
                colour(out, COLOUR_RESET));
        put_untrusted(out, string_at(finding, "detail"));
        fputc('\n', out);
    }
}
