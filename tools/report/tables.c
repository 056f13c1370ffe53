#include "tools/report/tables.h"

#include "tools/io/terminal.h"
#include "tools/report/phrases.h"

#include <stdlib.h>
#include <string.h>

enum { PROCESSES_SHOWN = 20, COMMAND_SHOWN = 100, COLUMNS_MAX = 5 };

static json_t *percent_json(uint64_t part, uint64_t whole)
{
    return json_sprintf("%.1f%%", whole > 0 ? 100 * (double)part / (double)whole : 0.0);
}

static void add_part(json_t *rows, uint64_t bytes, uint64_t total, const char *name)
{
    json_array_append_new(rows, json_pack("[s o s]", grouped(bytes).text,
                                          total > 0 ? percent_json(bytes, total) : json_string(""),
                                          name));
}

static json_t *account_table(const struct report *report)
{
    static const char *const names[GL_PARTS] = {"live blocks",
                                                "leaked blocks",
                                                "parked blocks, back from the store",
                                                "free blocks",
                                                "stacks",
                                                "anonymous mappings",
                                                "shared memory",
                                                "mappings of files",
                                                "gleaner's own"};
    const struct gl_raw_account *account = &report->account;
    uint64_t total = account_total(account);
    json_t *rows = must(json_array());
    for (size_t part = 0; part < GL_PARTS; part++)
        if (account->parts[part] > 0 || part <= GL_PART_LEAKED)
            add_part(rows, account->parts[part], total, names[part]);
    if (account->stored > 0)
        add_part(rows, account->stored, 0, "more are parked in the store");
    if (account->swapped > 0)
        add_part(rows, account->swapped, 0, "more are in swap");
    json_t *title =
        report->process_count > 1 && report->merged
            ? json_sprintf("Resident memory: %s, or %s with shared pages counted once",
                           counted(total, "byte").text, grouped(account->proportional).text)
            : json_sprintf("Resident memory: %s", counted(total, "byte").text);
    return json_pack("{so so}", "title", title, "rows", rows);
}

static int compare_shares(const void *first, const void *second)
{
    const struct process_row *a = *(const struct process_row *const *)first;
    const struct process_row *b = *(const struct process_row *const *)second;
    return COMPARE(b->share.bytes, a->share.bytes) ?: COMPARE(a, b);
}

static json_t *command_json(const struct process_row *row, bool whole)
{
    const char *command = *row->command != '\0' ? row->command : row->program;
    if (whole || strlen(command) <= COMMAND_SHOWN)
        return json_string(command);
    int length = COMMAND_SHOWN;
    while ((command[length] & 0xc0) == 0x80) /* inside a character */
        length--;
    return json_sprintf("%.*s...", length, command);
}

static json_t *process_table(const struct report *report, bool whole)
{
    const struct process_row **checked = must(calloc(report->process_count + 1, sizeof(void *)));
    size_t count = 0;
    for (size_t i = 0; i < report->process_count; i++)
        if (*report->processes[i].unchecked == '\0')
            checked[count++] = &report->processes[i];
    qsort(checked, count, sizeof(void *), compare_shares);
    json_t *rows = must(json_pack("[[sssss]]", "pid", "bytes", "blocks", "share", "command"));
    size_t shown = whole || count <= PROCESSES_SHOWN ? count : PROCESSES_SHOWN;
    for (size_t i = 0; i < shown; i++) {
        struct gl_amount share = checked[i]->share;
        json_array_append_new(rows, json_pack("[o s s o o]", json_sprintf("%lu", checked[i]->pid),
                                              grouped(share.bytes).text, grouped(share.blocks).text,
                                              percent_json(share.bytes, report->total.amount.bytes),
                                              command_json(checked[i], whole)));
    }
    if (shown < count)
        json_array_append_new(rows, json_pack("[ssss o]", "", "", "", "",
                                              json_sprintf("and %s more; --top=0 shows all",
                                                           grouped(count - shown).text)));
    free(checked);
    return json_pack("{ss so}", "title", "Checked processes", "rows", rows);
}

json_t *report_tables(const struct report *report, bool whole)
{
    json_t *tables = must(json_array());
    if (report->has_account && report->kind == REPORT_HEAP)
        json_array_append_new(tables, account_table(report));
    if (report->merged && report->process_count > report_unchecked_count(report))
        json_array_append_new(tables, process_table(report, whole));
    return tables;
}

static const char *cell_at(const json_t *rows, size_t row, size_t column)
{
    return json_string_value(json_array_get(json_array_get(rows, row), column));
}

static void put_rows(FILE *stream, const json_t *rows)
{
    size_t figures = json_array_size(json_array_get(rows, 0)) - 1, widths[COLUMNS_MAX] = {0};
    for (size_t row = 0; row < json_array_size(rows); row++)
        for (size_t column = 0; column < figures; column++)
            if (strlen(cell_at(rows, row, column)) > widths[column])
                widths[column] = strlen(cell_at(rows, row, column));
    for (size_t row = 0; row < json_array_size(rows); row++) {
        fputs("    ", stream);
        for (size_t column = 0; column < figures; column++)
            fprintf(stream, "%*s  ", (int)widths[column], cell_at(rows, row, column));
        put_untrusted(stream, cell_at(rows, row, figures));
        fputc('\n', stream);
    }
}

void tables_put(FILE *stream, const json_t *tables)
{
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const json_t *table = json_array_get(tables, i);
        fprintf(stream, "\n%s%s%s\n", colour(stream, COLOUR_BOLD),
                json_string_value(json_object_get(table, "title")), colour(stream, COLOUR_RESET));
        put_rows(stream, json_object_get(table, "rows"));
    }
}
