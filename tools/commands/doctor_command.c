/* doctor_command.c - gleaner doctor. */
#include "tools/doctor/doctor.h"

#include "tools/cli/arguments.h"
#include "tools/io/terminal.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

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
    json_t *document = doctor_document(&findings, usable);
    if (strcmp(arguments.format, "json") == 0) {
        json_dumpf(document, out, JSON_INDENT(2));
        fputc('\n', out);
    } else {
        doctor_write_text(out, document);
    }
    json_decref(document);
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
