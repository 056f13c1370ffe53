/* compare.c - one command under several settings, with plain glibc as the baseline. */
#include "scan/options/option_table.h"
#include "tools/cli/arguments.h"
#include "tools/io/terminal.h"
#include "tools/launch/settings.h"
#include "tools/pauses/trial.h"
#include "tools/stats/document.h"

#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { VALUES_MAX = 32 };

struct variant {
    char *setting; /* NULL for glibc */
    json_t *runs;  /* in order of wall time */
};

struct variant_list {
    struct variant variants[1 + VALUES_MAX];
    size_t count;
};

static void add_variant(struct variant_list *list, char *setting)
{
    list->variants[list->count++] = (struct variant){setting, must(json_array())};
}

static void add_value(struct variant_list *list, const struct arguments *arguments, const char *key,
                      const char *value)
{
    if (list->count > VALUES_MAX)
        usage_error(arguments, "--compare takes at most %d values", VALUES_MAX);
    char *setting = NULL;
    settings_append_value(&setting, key, value);
    struct gl_options options;
    settings_parse(setting, "--compare", &options);
    add_variant(list, setting);
}

static void add_choice(struct variant_list *list, const struct arguments *arguments,
                       const char *choice)
{
    size_t key_length = strcspn(choice, "=");
    const struct gl_option *option = gl_option_find(choice, key_length);
    if (option == NULL)
        usage_error(arguments, "--compare: unknown option '%.*s'", (int)key_length, choice);
    if (choice[key_length] == '=') {
        char *values = must(strdup(choice + key_length + 1));
        for (char *rest = values; rest != NULL;)
            add_value(list, arguments, option->key, strsep(&rest, ","));
        free(values);
    } else if (option->kind == GL_OPTION_CHOICE || option->kind == GL_OPTION_SWITCH) {
        for (const struct gl_option_word *word = option->words; word->text != NULL; word++)
            add_value(list, arguments, option->key, word->text);
    } else {
        usage_error(arguments, "name the values to compare, as in --compare=%s=A,B", option->key);
    }
}

static json_int_t microseconds(struct timeval time)
{
    return (json_int_t)time.tv_sec * 1000000 + time.tv_usec;
}

static json_t *run_once(const struct arguments *arguments, struct load *load, const char *setting)
{
    char *flags = NULL;
    settings_append(&flags, arguments->options);
    settings_append(&flags, setting);
    struct launch launch = {
        .program = arguments->program, .flags = flags, .bare = setting == NULL, .quiet = true};
    malloc_trim(0); /* A child's peak memory starts from what this process holds. */
    struct outcome outcome;
    json_t *stats = NULL;
    if (launch.bare) {
        load_attach(load, &launch);
        outcome = launch_wait(&launch);
        load_finish(load, &outcome);
    } else {
        stats = trial_run(launch, load, &outcome);
    }
    free(flags);
    /* A server catches the signal and ends well, but the user meant every run. */
    outcome.signal = outcome.interruption ?: outcome.signal;
    if (outcome.signal == SIGINT || outcome.signal == SIGTERM || outcome.signal == SIGHUP)
        launch_exit_like(&outcome);

    json_object_del(stats, "processes");
    json_object_del(stats, "load");
    json_object_set_new(stats, "kind", json_string("stats"));
    double wall_us =
        load->result != NULL ? number_at(load->result, "wall_us") : (double)outcome.wall_ns / 1e3;
    return must(
        json_pack("{ss si sI sI sI so? sO*}", "setting", setting != NULL ? setting : "glibc",
                  "exit_status", outcome.status, "wall_us", (json_int_t)wall_us, "cpu_us",
                  microseconds(outcome.usage.ru_utime) + microseconds(outcome.usage.ru_stime),
                  "peak_resident_bytes", (json_int_t)outcome.usage.ru_maxrss * 1024, "stats", stats,
                  "load", load->result));
}

static void insert_by_time(json_t *runs, json_t *run)
{
    size_t place = json_array_size(runs);
    while (place > 0 &&
           number_at(json_array_get(runs, place - 1), "wall_us") > number_at(run, "wall_us"))
        place--;
    json_array_insert_new(runs, place, run);
}

static bool trial_failed(const json_t *run)
{
    return number_at(run, "exit_status") != 0 || *string_at(run, "load.failure") != '\0';
}

/* The median, unless that would hide a failure. */
static json_t *representative(const json_t *runs)
{
    json_t *median = json_array_get(runs, json_array_size(runs) / 2);
    for (size_t i = 0; i < json_array_size(runs) && !trial_failed(median); i++)
        if (trial_failed(json_array_get(runs, i)))
            return json_array_get(runs, i);
    return median;
}

static json_t *conclude(struct variant_list *list, size_t rounds)
{
    json_t *comparison = document_create("comparison");
    json_t *runs = must(json_array());
    double cycles = 0;
    for (size_t i = 0; i < list->count; i++) {
        json_t *run = representative(list->variants[i].runs);
        cycles += number_at(run, "stats.cycles");
        json_array_append(runs, run);
        json_decref(list->variants[i].runs);
        free(list->variants[i].setting);
    }
    if (cycles == 0)
        json_object_set(comparison, "advice", value_at(json_array_get(runs, 1), "stats.advice"));
    json_object_set_new(comparison, "rounds", json_integer((json_int_t)rounds));
    json_object_set_new(comparison, "runs", runs);
    return comparison;
}

json_t *trial_compare(const struct arguments *arguments, struct load *load, const char *choice,
                      size_t rounds)
{
    struct variant_list list = {0};
    add_variant(&list, NULL);
    add_choice(&list, arguments, choice);
    /* Round by round, so that a slow period of the machine affects every setting equally. */
    size_t total = rounds * list.count;
    for (size_t done = 0; done < total; done++) {
        struct variant *variant = &list.variants[done % list.count];
        /* The load's own output needs a heading that stays. */
        (load->command != NULL ? notice : progress)("run %zu of %zu: %s", done + 1, total,
                                                    variant->setting != NULL ? variant->setting
                                                                             : "glibc");
        insert_by_time(variant->runs, run_once(arguments, load, variant->setting));
    }
    progress_clear();
    return conclude(&list, rounds);
}
