#include "scan/options/option_table.h"

#include "scan/options/builder.h"
#include "scan/os/sys.h"

#define FIELD(name) offsetof(struct gl_options, name)
#define SWITCH .kind = GL_OPTION_SWITCH, .preset = "0", .words = {{"0", false}, {"1", true}}
#define FILE_NAME(unset)                                                \
    .kind = GL_OPTION_PATH, .preset = (unset), .words = {{(unset), 0}}, \
    .accepted = "a file name of up to 1023 bytes"
#define ADDRESS_SPACE (UINT64_C(1) << 47)

const struct gl_option gl_option_table[] = {
    {
        .key = "mode",
        .kind = GL_OPTION_CHOICE,
        .offset = FIELD(mode),
        .preset = "park",
        .words = {{"park", GL_MODE_PARK},
                  {"collect", GL_MODE_COLLECT},
                  {"report", GL_MODE_REPORT},
                  {"audit", GL_MODE_AUDIT}},
        .help = "What becomes of unreachable blocks: park keeps their addresses and contents and "
                "moves them to disk, collect reuses them, report only finds them, and audit "
                "watches for those that the program still uses.",
    },
    {
        .key = "store",
        .kind = GL_OPTION_DIRECTORY,
        .offset = FIELD(store),
        .preset = GL_DEFAULT_STORE,
        .words = {{GL_DEFAULT_STORE, 0}},
        .accepted = "a directory name of up to 1023 bytes",
        .help = "The directory, on a disk, for the unnamed file that holds parked blocks.",
    },
    {
        .key = "store_limit",
        .kind = GL_OPTION_SIZE,
        .offset = FIELD(store_limit_bytes),
        .preset = "off",
        .words = {{"off", GL_OFF}},
        .most = ADDRESS_SPACE,
        .accepted = "a size up to 128T, such as 20G",
        .help = "The most that one process puts into the store. Whatever this is, a tenth of the "
                "file system or 4 GiB, whichever is less, stays free.",
    },
    {
        .key = "free",
        .kind = GL_OPTION_CHOICE,
        .offset = FIELD(free),
        .preset = "now",
        .words = {{"now", GL_FREE_NOW},
                  {"quarantine", GL_FREE_QUARANTINE},
                  {"ignore", GL_FREE_IGNORE}},
        .help = "What free() does: now reuses the block at once, quarantine waits until it is "
                "unreachable too, and ignore leaves everything to the collector.",
    },
    {
        .key = "barrier",
        .kind = GL_OPTION_CHOICE,
        .offset = FIELD(barrier),
        .preset = "auto",
        .words = {{"auto", GL_BARRIER_AUTO},
                  {"mprotect", GL_BARRIER_MPROTECT},
                  {"uffd", GL_BARRIER_UFFD},
                  {"snapshot", GL_BARRIER_SNAPSHOT},
                  {"none", GL_BARRIER_NONE},
                  {"optimistic", GL_BARRIER_OPTIMISTIC}},
        .help = "How marking keeps up with the running program; none marks with the world stopped, "
                "and optimistic, which only parking can use, rescans instead of watching writes. "
                "A named barrier is used for every cycle that it can serve.",
    },
    {
        .key = "growth",
        .kind = GL_OPTION_PERCENT,
        .offset = FIELD(growth_percent),
        .preset = "100",
        .words = {{"off", GL_OFF}},
        .most = 10000,
        .accepted = "a percentage from 0 to 10000",
        .help = "Start a cycle so that the heap grows at most this many percent past the live "
                "size.",
    },
    {
        .key = "min_heap",
        .kind = GL_OPTION_SIZE,
        .offset = FIELD(min_heap_bytes),
        .preset = "8M",
        .most = ADDRESS_SPACE,
        .accepted = "a size up to 128T, such as 512K, 8M or 1.5G",
        .help = "No cycle is triggered by growth below this size.",
    },
    {
        .key = "limit",
        .kind = GL_OPTION_SIZE,
        .offset = FIELD(limit_bytes),
        .preset = "off",
        .words = {{"off", GL_OFF}, {"cgroup", GL_LIMIT_CGROUP}},
        .least = 64 * GL_KIB,
        .most = ADDRESS_SPACE,
        .accepted = "a size from 64K to 128T, such as 512M",
        .help = "A soft memory limit: cycles come sooner as it nears. cgroup sets it to 90% of "
                "the control group's.",
    },
    {
        .key = "period",
        .kind = GL_OPTION_SECONDS,
        .offset = FIELD(period_ns),
        .preset = "120s",
        .words = {{"off", GL_OFF}},
        .least = GL_MS,
        .most = GL_SECOND * 3600 * 24 * 365,
        .accepted = "a time from 1ms to 365d, such as 30s or 2m",
        .help = "Force a cycle when none ran for this long and something was allocated.",
    },
    {
        .key = "pause",
        .kind = GL_OPTION_TIME,
        .offset = FIELD(pause_ns),
        .preset = "500us",
        .least = GL_US,
        .most = GL_SECOND * 3600,
        .accepted = "a time from 1us to 1h with its unit, such as 500us or 2ms",
        .help = "The target for one pause.",
    },
    {
        .key = "warmup",
        .kind = GL_OPTION_SECONDS,
        .offset = FIELD(warmup_ns),
        .preset = "0s",
        .most = GL_SECOND * 3600 * 24,
        .accepted = "a time up to 1d, such as 500ms or 30s",
        .help = "Leave this much of each process's start out of the figures about pauses and "
                "delays.",
    },
    {
        .key = "generational",
        .offset = FIELD(generational),
        SWITCH,
        .help = "Add minor cycles that trace only young blocks.",
    },
    {
        .key = "markers",
        .kind = GL_OPTION_NUMBER,
        .offset = FIELD(markers),
        .preset = "auto",
        .words = {{"auto", 0}},
        .least = 1,
        .most = GL_MARKERS_MAX,
        .accepted = "a number from 1 to 64",
        .help = "How many threads mark.",
    },
    {
        .key = "stacks",
        .kind = GL_OPTION_CHOICE,
        .offset = FIELD(stacks),
        .preset = "off",
        .words = {{"off", GL_STACKS_OFF}, {"sampled", GL_STACKS_SAMPLED}, {"all", GL_STACKS_ALL}},
        .help = "Which allocations have their stack recorded for reports.",
    },
    {
        .key = "control",
        .offset = FIELD(control),
        SWITCH,
        .help = "Listen for the commands that take a pid, in forked children too. The gleaner "
                "command turns this on.",
    },
    {
        .key = "trace",
        .offset = FIELD(trace),
        SWITCH,
        .help = "Log one line per cycle.",
    },
    {
        .key = "verify",
        .offset = FIELD(verify),
        SWITCH,
        .help = "Under uffd and mprotect, mark again with the world stopped after every mark, "
                "and abort, naming the holder, if a reachable block was missed.",
    },
    {
        .key = "log",
        .offset = FIELD(log),
        FILE_NAME("stderr"),
        .help = "Where messages go.",
    },
    {
        .key = "stats",
        .offset = FIELD(stats),
        FILE_NAME("none"),
        .help = "Write a JSON summary at exit.",
    },
    {
        .key = "dump",
        .offset = FIELD(dump),
        FILE_NAME("none"),
        .help = "Write the raw leak and allocation report at exit, for gleaner report.",
    },
    {
        .key = "dump_heap",
        .offset = FIELD(dump_heap),
        SWITCH,
        .help = "Add a heap report to the dump.",
    },
    {
        .key = "events",
        .offset = FIELD(events),
        FILE_NAME("none"),
        .help = "Write the record of cycles and pauses at exit, which gleaner pauses reads.",
    },
    {
        .key = "save",
        .kind = GL_OPTION_DIRECTORY,
        .offset = FIELD(save),
        .preset = "none",
        .words = {{"none", 0}},
        .accepted = "a directory name of up to 1023 bytes",
        .help = "Save raw heap and leak reports here, on a timer, as the process grows and when "
                "an allocation fails, for gleaner report.",
    },
    {
        .key = "save_every",
        .kind = GL_OPTION_SECONDS,
        .offset = FIELD(save_every_ns),
        .preset = "10m",
        .words = {{"off", GL_OFF}},
        .least = 100 * GL_MS,
        .most = GL_SECOND * 3600 * 24 * 365,
        .accepted = "a time from 100ms to 365d, such as 30s or 1h",
        .help = "The timer of save.",
    },
    {
        .key = "save_step",
        .kind = GL_OPTION_SIZE,
        .offset = FIELD(save_step_bytes),
        .preset = "auto",
        .words = {{"auto", 0}, {"off", GL_OFF}},
        .least = GL_MIB,
        .most = ADDRESS_SPACE,
        .accepted = "a size from 1M to 128T, such as 256M",
        .help = "Save each time the resident size first passes a multiple of this. auto saves when "
                "it has grown by a quarter, and by 32 MiB.",
    },
    {
        .key = "save_keep",
        .kind = GL_OPTION_NUMBER,
        .offset = FIELD(save_keep),
        .preset = "24",
        .least = 2,
        .most = GL_SAVED_FILES_MAX,
        .accepted = "a number from 2 to 1000",
        .help = "How many saved reports a process keeps.",
    },
    {0},
};

const struct gl_option *gl_option_find(const char *key, size_t length)
{
    for (const struct gl_option *option = gl_option_table; option->key != NULL; option++) {
        size_t same = 0;
        while (same < length && option->key[same] != '\0' &&
               option->key[same] == (key[same] == '-' ? '_' : key[same]))
            same++;
        if (same == length && option->key[same] == '\0')
            return option;
    }
    return NULL;
}

void gl_option_describe_values(const struct gl_option *option, char *text, size_t size)
{
    struct gl_builder builder = gl_builder_start(text, size);
    for (const struct gl_option_word *word = option->words; word->text != NULL; word++) {
        bool last = word[1].text == NULL && option->accepted == NULL;
        if (word != option->words)
            gl_builder_add(&builder, last ? " or " : ", ");
        gl_builder_add(&builder, word->text);
    }
    if (option->accepted == NULL)
        return;
    if (option->words[0].text != NULL)
        gl_builder_add(&builder, " or ");
    gl_builder_add(&builder, option->accepted);
}

static const char *word_for(size_t field, uint64_t value)
{
    const struct gl_option *option = gl_option_table;
    while (option->offset != field)
        option++;
    for (const struct gl_option_word *word = option->words; word->text != NULL; word++)
        if (word->value == value)
            return word->text;
    return "unknown";
}

const char *gl_barrier_name(enum gl_barrier_kind kind)
{
    return word_for(FIELD(barrier), kind);
}

const char *gl_mode_name(enum gl_mode mode)
{
    return word_for(FIELD(mode), mode);
}
