/* doctor_options.c - what the options would do to a program's leaks. */
#include "scan/options/options.h"
#include "scan/park/store.h"
#include "tools/doctor/doctor.h"
#include "tools/stats/units.h"

#include <stdlib.h>
#include <sys/resource.h>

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

static bool is_file_size_limit(uint64_t bytes)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur == bytes;
}

static void examine_store(struct findings *findings, const struct gl_options *options)
{
    const char *directory = *options->store != '\0' ? options->store : GL_DEFAULT_STORE;
    uint64_t room_bytes = 0;
    const char *fault = gl_store_probe(directory, &room_bytes);
    bool by_file_size = is_file_size_limit(room_bytes);
    if (fault != NULL) {
        findings_add(findings, "store", HEALTH_WARNING, "%s: %s, so leaks would stay in RAM; %s",
                     directory, fault,
                     by_file_size ? "raise RLIMIT_FSIZE (ulimit -f)"
                                  : "set store=DIRECTORY to a writable one on a disk with room");
        return;
    }
    const char *bound = by_file_size ? "RLIMIT_FSIZE" : "the free space, less a reserve";
    if (options->store_limit_bytes < room_bytes) {
        room_bytes = options->store_limit_bytes;
        bound = "store_limit";
    }
    findings_add(findings, "store", room_bytes >= GL_CHUNK ? HEALTH_OK : HEALTH_WARNING,
                 "%s: a process may store %s (the bound is %s)", directory,
                 size_text((double)room_bytes).text, bound);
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
    rehearse(findings, flags);
}
