/* doctor_command.c - gleaner doctor. */
#include "tools/doctor/doctor.h"

#include "tools/cli/arguments.h"
#include "tools/io/terminal.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *word;
    enum colour colour;
} healths[] = {
    [HEALTH_OK] = {"ok", COLOUR_GREEN},
    [HEALTH_WARNING] = {"warning", COLOUR_YELLOW},
    [HEALTH_FATAL] = {"fatal", COLOUR_RED},
};

static void write_text(FILE *out, const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (i == 0 || strcmp(finding->section, finding[-1].section) != 0)
            fprintf(out, "%s%s%s%s\n", i == 0 ? "" : "\n", colour(out, COLOUR_BOLD),
                    finding->section, colour(out, COLOUR_RESET));
        fprintf(out, "  %-14s %s%-8s%s", finding->subject,
                colour(out, healths[finding->health].colour), healths[finding->health].word,
                colour(out, COLOUR_RESET));
        put_untrusted(out, finding->detail);
        fputc('\n', out);
    }
}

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

static void write_json(FILE *out, const struct findings *findings, bool usable)
{
    json_t *list = must(json_array());
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        json_array_append_new(list,
                              json_pack("{ss ss ss so}", "section", finding->section, "subject",
                                        finding->subject, "status", healths[finding->health].word,
                                        "detail", json_text(finding->detail)));
    }
    json_t *document = must(json_pack("{si ss sb so}", "version", 1, "kind", "doctor", "usable",
                                      usable, "findings", list));
    json_dumpf(document, out, JSON_INDENT(2));
    fputc('\n', out);
    json_decref(document);
}

static int command_doctor(int argc, char **argv)
{
    struct arguments arguments;
    arguments_parse(&arguments, argc, argv);
    if (arguments.operand_count > 1)
        usage_error(&arguments, "expected at most one binary");
    if (arguments_flag(&arguments, "leak") != NULL) {
        leak_for_rehearsal();
        return EXIT_SUCCESS;
    }
    FILE *out = output_open(&arguments);

    struct findings findings = {.section = "system"};
    examine_system(&findings);
    findings.section = "barriers";
    examine_barriers(&findings);
    findings.section = "options";
    examine_options(&findings, arguments.options);
    findings.section = "binary";
    if (arguments.operand_count == 1)
        examine_binary(&findings, arguments.operands[0]);

    bool usable = true;
    for (size_t i = 0; i < findings.count; i++)
        usable &= findings.items[i].health != HEALTH_FATAL;
    if (strcmp(arguments.format, "json") == 0)
        write_json(out, &findings, usable);
    else
        write_text(out, &findings);
    output_close(out);
    for (size_t i = 0; i < findings.count; i++)
        free(findings.items[i].detail);
    free(findings.items);
    return usable ? EXIT_SUCCESS : EXIT_ERROR;
}

static const struct flag flags[] = {
    {"leak", NULL, "only leak a few MiB: what the rehearsal runs under the collector"},
    {0},
};

COMMAND(doctor, .rank = 90, .usage = "[--key=value]... [BINARY]",
        .summary = "say what works here, and whether a binary can be preloaded",
        .description =
            "Tries each barrier on this kernel, and says why one does not work. Says what mode the "
            "options select, and whether leaks can be moved to their store. Rehearses with a "
            "small leak, and says what became of it. Given BINARY, says "
            "whether gleaner can be preloaded into it and whether it or its libraries "
            "bring their own allocator. BINARY is not run.\n"
            "Exits 1 if a finding is fatal.",
        .formats = "text|json", .flags = flags, .takes_options = true, .run = command_doctor);
