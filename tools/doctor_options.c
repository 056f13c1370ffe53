/* doctor_options.c - what the options would do to a program's leaks. */
#include "scan/park/store.h"
#include "tools/doctor.h"
#include "tools/measure/units.h"

#include <stdlib.h>

static void examine_mode(struct findings *findings, enum gl_mode mode)
{
    static const char *const effects[] = {
        [GL_MODE_PARK] = "leaks move to disk, and a wrong verdict costs a page fault",
        [GL_MODE_COLLECT] = "leaks are reused, which corrupts a program that hides its pointers; "
                            "run 'gleaner audit' first",
        [GL_MODE_REPORT] = "leaks are found, and stay in memory",
        [GL_MODE_AUDIT] = "leaks are parked at once, and watched for uses",
    };
    findings_add(findings, "mode", mode == GL_MODE_COLLECT ? HEALTH_WARNING : HEALTH_OK, "%s: %s",
                 gl_mode_name(mode), effects[mode]);
}

static void examine_store(struct findings *findings, const struct gl_options *options)
{
    const char *directory = *options->store != '\0' ? options->store : GL_DEFAULT_STORE;
    uint64_t room_bytes = 0;
    const char *fault = gl_store_probe(directory, &room_bytes);
    if (fault != NULL) {
        findings_add(findings, "store", HEALTH_WARNING,
                     "%s: %s, so leaks would stay in RAM; set store=DIRECTORY to a writable one "
                     "on a disk with room",
                     directory, fault);
        return;
    }
    bool limited = options->store_limit_bytes < room_bytes;
    uint64_t bound_bytes = limited ? options->store_limit_bytes : room_bytes;
    findings_add(findings, "store", bound_bytes > 0 ? HEALTH_OK : HEALTH_WARNING,
                 "%s: a process may store %s (the bound is %s)", directory,
                 size_text((double)bound_bytes).text,
                 limited ? "store_limit" : "the free space, less a reserve");
}

void examine_options(struct findings *findings, const char *flags)
{
    struct gl_options options;
    char error[512];
    gl_options_default(&options);
    if (!gl_options_parse(&options, getenv("GLEANER_OPTIONS"), error, sizeof error) ||
        !gl_options_parse(&options, flags, error, sizeof error)) {
        findings_add(findings, "environment", HEALTH_FATAL, "GLEANER_OPTIONS: %s", error);
        return;
    }
    examine_mode(findings, options.mode);
    if (options.mode == GL_MODE_PARK || options.mode == GL_MODE_AUDIT)
        examine_store(findings, &options);
}
