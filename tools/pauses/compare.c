/* compare.c - one command under several settings, with plain glibc as the baseline. */
#include "scan/options/table.h"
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

struct contender {
    char *setting; /* NULL for glibc */
    json_t *runs;  /* in order of wall time */
};

struct contest {
    struct contender contenders[1 + VALUES_MAX];
    size_t count;
};

static void enter(struct contest *contest, char *setting)
{
    contest->contenders[contest->count++] = (struct contender){setting, must(json_array())};
}

static void enter_value(struct contest *contest, const struct arguments *arguments, const char *key,
                        const char *value)
{
    if (contest->count > VALUES_MAX)
        usage_error(arguments, "--compare takes at most %d values", VALUES_MAX);
    char *setting = NULL;
    settings_append_value(&setting, key, value);
    struct gl_options options;
    settings_parse(setting, "--compare", &options);
    enter(contest, setting);
}

static void enter_choice(struct contest *contest, const struct arguments *arguments,
                         const char *choice)
{
    size_t key_length = strcspn(choice, "=");
    const struct gl_option *option = gl_option_find(choice, key_length);
    if (option == NULL)
        usage_error(arguments, "--compare: unknown option '%.*s'", (int)key_length, choice);
    if (choice[key_length] == '=') {
        char *list = must(strdup(choice + key_length + 1));
        for (char *rest = list; rest != NULL;)
            enter_value(contest, arguments, option->key, strsep(&rest, ","));
        free(list);
    } else if (option->kind == GL_OPTION_CHOICE || option->kind == GL_OPTION_SWITCH) {
        for (const struct gl_option_word *word = option->words; word->text != NULL; word++)
            enter_value(contest, arguments, option->key, word->text);
    } else {
        usage_error(arguments, "name the values to compare, as in --compare=%s=A,B", option->key);
    }
}

static json_int_t microseconds(struct timeval time)
{
    return (json_int_t)time.tv_sec * 1000000 + time.tv_usec;
}

static json_t *run_once(const struct arguments *arguments, const char *setting)
{
    char *flags = NULL;
    settings_append(&flags, arguments->options);
    settings_append(&flags, setting);
    struct launch launch = {
        .program = arguments->program, .flags = flags, .bare = setting == NULL, .quiet = true};
    malloc_trim(0); /* A child's peak memory starts from what this process holds. */
    struct outcome outcome;
    json_t *stats = NULL;
    if (launch.bare)
        outcome = launch_wait(&launch);
    else
        stats = trial_run(launch, &outcome);
    free(flags);
    if (outcome.signal == SIGINT || outcome.signal == SIGTERM || outcome.signal == SIGHUP)
        launch_exit_like(&outcome);

    json_object_del(stats, "processes");
    json_object_set_new(stats, "kind", json_string("stats"));
    return must(json_pack(
        "{ss si sI sI sI so?}", "setting", setting != NULL ? setting : "glibc", "exit_status",
        outcome.status, "wall_us", (json_int_t)(outcome.wall_ns / 1000), "cpu_us",
        microseconds(outcome.usage.ru_utime) + microseconds(outcome.usage.ru_stime),
        "peak_resident_bytes", (json_int_t)outcome.usage.ru_maxrss * 1024, "stats", stats));
}

static void insert_by_time(json_t *runs, json_t *run)
{
    size_t place = json_array_size(runs);
    while (place > 0 &&
           number_at(json_array_get(runs, place - 1), "wall_us") > number_at(run, "wall_us"))
        place--;
    json_array_insert_new(runs, place, run);
}

/* The median, unless that would hide a failure. */
static json_t *representative(const json_t *runs)
{
    json_t *median = json_array_get(runs, json_array_size(runs) / 2);
    for (size_t i = 0; i < json_array_size(runs) && number_at(median, "exit_status") == 0; i++)
        if (number_at(json_array_get(runs, i), "exit_status") != 0)
            return json_array_get(runs, i);
    return median;
}

static json_t *conclude(struct contest *contest, size_t rounds)
{
    json_t *comparison = document_create("comparison");
    json_t *runs = must(json_array());
    double cycles = 0;
    for (size_t i = 0; i < contest->count; i++) {
        json_t *run = representative(contest->contenders[i].runs);
        cycles += number_at(run, "stats.cycles");
        json_array_append(runs, run);
        json_decref(contest->contenders[i].runs);
        free(contest->contenders[i].setting);
    }
    if (cycles == 0)
        json_object_set(comparison, "advice", value_at(json_array_get(runs, 1), "stats.advice"));
    json_object_set_new(comparison, "rounds", json_integer((json_int_t)rounds));
    json_object_set_new(comparison, "runs", runs);
    return comparison;
}

json_t *trial_compare(const struct arguments *arguments, const char *choice, size_t rounds)
{
    struct contest contest = {0};
    enter(&contest, NULL);
    enter_choice(&contest, arguments, choice);
    /* Round by round, so that a slow spell of the machine falls on all alike. */
    size_t total = rounds * contest.count;
    for (size_t done = 0; done < total; done++) {
        struct contender *contender = &contest.contenders[done % contest.count];
        progress("run %zu of %zu: %s ", done + 1, total,
                 contender->setting != NULL ? contender->setting : "glibc");
        insert_by_time(contender->runs, run_once(arguments, contender->setting));
    }
    progress_clear();
    return conclude(&contest, rounds);
}
