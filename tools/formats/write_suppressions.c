/* The suppressions that would leave a report without leaks, for gleaner and for either tool. */
#include "tools/formats/write.h"
#include "tools/io/terminal.h"
#include "tools/report/frames.h"
#include "tools/report/phrases.h"

#include <stdlib.h>
#include <string.h>

/* Neither syntax has escapes, so a wildcard stands in for what cannot be spelled. */
static void put_pattern(FILE *stream, const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        bool outer_blank = name[i] == ' ' && (i == 0 || i + 1 == length);
        bool plain = (unsigned char)name[i] >= ' ' && strchr("$^@\x7f", name[i]) == NULL;
        fputc(plain && !outer_blank ? name[i] : '*', stream);
    }
}

static void put_label(FILE *stream, const struct report_entry *entry)
{
    char *label = entry_label(entry);
    put_untrusted(stream, label);
    free(label);
}

static void put_lsan_rule(FILE *stream, const struct report_entry *entry)
{
    const struct frame *site = stack_site(entry->stack);
    const char *name = *site->function != '\0' ? site->function : basename(site->module);
    if (*site->function == '\0' || strcmp(name, "main") == 0)
        fputs("# Beware: this hides every leak that has this function or file in its stack.\n",
              stream);
    fputs(*site->function != '\0' ? "leak:^" : "leak:", stream);
    put_pattern(stream, name, strlen(name));
    /* After a wildcard, LeakSanitizer would try only the first place for the rest. */
    fputs(strchr(name, '*') == NULL ? "$\n" : "\n", stream);
}

/* Wide enough for what each release of valgrind calls its own frames. */
static const char *allocator_lines(const struct stack *stack)
{
    if (stack_new_depth(stack) > 0)
        return "fun:_Zn*";
    switch (stack->allocators) {
    case GL_BY_MALLOC:
        return "fun:malloc";
    case GL_BY_CALLOC:
        return "fun:calloc";
    case GL_BY_MEMALIGN:
        return "...\n   fun:*align*";
    default:
        return "fun:*";
    }
}

static void put_valgrind_frame(FILE *stream, const struct frame *frame)
{
    const char *symbol = frame_symbol(frame);
    if (*symbol == '\0') {
        fputs("   obj:*", stream);
        put_pattern(stream, basename(frame->module), strlen(basename(frame->module)));
    } else {
        /* An ending such as ".constprop.0" changes from build to build, and valgrind keeps the
         * version of a library's symbol. */
        size_t length = *symbol != '.' ? strcspn(symbol, ".") : strlen(symbol);
        fputs("   fun:", stream);
        put_pattern(stream, symbol, length);
        fputs(symbol[length] != '\0' || frame_is_library(frame) ? "*" : "", stream);
    }
    fputc('\n', stream);
}

static void put_valgrind_rule(FILE *stream, const struct report_entry *entry)
{
    enum { CALLERS_MAX = 10 }; /* valgrind keeps 12 frames, of which two may be its own */
    const struct stack *stack = entry->stack;
    bool definite = entry->kind == GL_LEAK_DIRECT || entry->on_cycle;
    fputs("{\n   leak from ", stream);
    put_label(stream, entry);
    fprintf(stream, "\n   Memcheck:Leak\n   match-leak-kinds: %s\n",
            definite ? "definite" : "definite,indirect");
    fprintf(stream, "   %s\n", allocator_lines(stack));
    /* Of the library's frames, only the one that the user called is likely to stay as it is. */
    size_t first = stack_library_depth(stack), calls = 0;
    bool gap = false;
    for (size_t i = stack_new_depth(stack); i < stack->depth && (i <= first || calls < CALLERS_MAX);
         i++) {
        const struct frame *frame = stack->frames[i];
        calls += !frame->inlined;
        if (i + 1 != first && i != first && frame_is_library(frame)) {
            gap = true;
            continue;
        }
        fputs(gap ? "   ...\n" : "", stream);
        gap = false;
        put_valgrind_frame(stream, frame);
    }
    fputs("}\n", stream);
}

/* What a root holds goes with it. Valgrind may take another block of a cycle for the root. */
static void put_rules(FILE *stream, const struct report *report, bool with_partners,
                      void (*put_rule)(FILE *stream, const struct report_entry *entry))
{
    json_t *written = must(json_object());
    size_t count = report->entry_count + (report->strict ? report->resource_count : 0);
    for (size_t i = 0; i < count; i++) {
        const struct report_entry *entry = i < report->entry_count
                                               ? report->entries[i]
                                               : report->resources[i - report->entry_count];
        const struct frame *site = stack_site(entry->stack);
        if (entry->owner != NULL && !(with_partners && entry->on_cycle))
            continue;
        if (site == NULL || (*site->function == '\0' && *site->module == '\0')) {
            fprintf(stream, "# %s cannot be suppressed: its code is unknown.\n",
                    leak_phrase(entry->kind, entry->figures.amount).text);
            continue;
        }
        char *rule = NULL;
        size_t size = 0;
        FILE *memory = must(open_memstream(&rule, &size));
        put_rule(memory, entry);
        fclose(memory);
        if (json_object_get(written, rule) == NULL)
            fputs(rule, stream);
        json_object_set_new_nocheck(written, rule, json_true());
        free(rule);
    }
    json_decref(written);
}

void write_lsan_suppressions(FILE *stream, const struct report *report)
{
    put_rules(stream, report, false, put_lsan_rule);
}

void write_valgrind_suppressions(FILE *stream, const struct report *report)
{
    put_rules(stream, report, true, put_valgrind_rule);
}
