/* prometheus.c - the stats of some processes in Prometheus's text format. */
#include "tools/stats/document.h"
#include "tools/stats/render.h"
#include "tools/stats/statistics.h"

#include <string.h>

static void put_label_value(FILE *out, const char *text)
{
    fputc('"', out);
    for (; *text != '\0'; text++) {
        if (*text == '"' || *text == '\\')
            fprintf(out, "\\%c", *text);
        else if (*text == '\n')
            fputs("\\n", out);
        else /* The format has no escape for the other control characters. */
            fputc((unsigned char)*text < ' ' ? '?' : *text, out);
    }
    fputc('"', out);
}

static void put_heading(FILE *out, const struct metric *metric)
{
    const char *type = strstr(metric->name, "_total") != NULL ? "counter" : "gauge";
    fprintf(out, "# HELP gleaner_%s %s\n# TYPE gleaner_%s %s\n", metric->name, metric->help,
            metric->name, metric->form == METRIC_HISTOGRAM ? "histogram" : type);
}

static void put_sample(FILE *out, const char *name, const json_t *stats, const char *label,
                       const char *label_value, double value)
{
    fprintf(out, "gleaner_%s{pid=\"%.0f\",program=", name, number_at(stats, "pid"));
    put_label_value(out, string_at(stats, "program"));
    if (label != NULL) {
        fprintf(out, ",%s=", label);
        put_label_value(out, label_value);
    }
    fprintf(out, "} %.15g\n", value);
}

static json_t *field_of(json_t *value, const struct metric *metric)
{
    return metric->field != NULL ? value_at(value, metric->field) : value;
}

static void put_numbers(FILE *out, const struct metric *metric, const json_t *stats, json_t *value)
{
    double per_unit = strstr(metric->name, "_seconds") != NULL ? 1e6 : 1;
    const json_t *number = metric->label == NULL ? field_of(value, metric) : value;
    if (json_is_number(number))
        put_sample(out, metric->name, stats, NULL, NULL, json_number_value(number) / per_unit);
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(metric->label != NULL ? value : NULL, key, member)
    {
        put_sample(out, metric->name, stats, metric->label, key,
                   json_number_value(field_of(member, metric)) / per_unit);
    }
}

static void put_pause_histogram(FILE *out, const json_t *stats, const json_t *bands)
{
    double count = 0;
    size_t index = 0;
    json_t *band = NULL;
    json_array_foreach(bands, index, band)
    {
        char bound[32] = "+Inf";
        if (json_is_number(value_at(band, "up_to_us")))
            snprintf(bound, sizeof bound, "%g", number_at(band, "up_to_us") / 1e6);
        count += number_at(band, "count");
        put_sample(out, "pause_seconds_bucket", stats, "le", bound, count);
    }
    put_sample(out, "pause_seconds_sum", stats, NULL, NULL,
               number_at(stats, "pause_us.total") / 1e6);
    put_sample(out, "pause_seconds_count", stats, NULL, NULL, count);
}

static void put_utilisation(FILE *out, const struct statistic *curve, const json_t *stats)
{
    static const char *const windows[] = {"1ms", "10ms", "100ms"};
    for (size_t i = 0; i < HEADLINE_WINDOWS; i++)
        put_sample(out, curve->metric.name, stats, "window", windows[i],
                   stats_utilisation(stats, curve->key, headline_window_us[i]));
}

static void put_samples(FILE *out, const struct statistic *statistic, const json_t *stats)
{
    const struct metric *metric = &statistic->metric;
    json_t *value = value_at(stats, statistic->key);
    const char *text = string_at(stats, statistic->key);
    switch (metric->form) {
    case METRIC_NUMBER:
        put_numbers(out, metric, stats, value);
        break;
    case METRIC_FLAG:
    case METRIC_FLAG_IF_PRESENT:
        if (value != NULL || metric->form == METRIC_FLAG)
            put_sample(out, metric->name, stats, NULL, NULL, json_is_string(value));
        break;
    case METRIC_INFO:
        if (*text != '\0')
            put_sample(out, metric->name, stats, statistic->key, text, 1);
        break;
    case METRIC_HISTOGRAM:
        put_pause_histogram(out, stats, value);
        break;
    case METRIC_UTILISATION:
        put_utilisation(out, statistic, stats);
        break;
    }
}

void write_prometheus(FILE *out, const json_t *document)
{
    const json_t *processes = value_at(document, "processes");
    const struct statistic *statistic = NULL;
    for (size_t i = 0; (statistic = statistic_at(i)) != NULL; i++) {
        if (statistic->metric.name == NULL)
            continue;
        put_heading(out, &statistic->metric);
        if (document_is(document, "stats"))
            put_samples(out, statistic, document);
        else
            for (size_t process = 0; process < json_array_size(processes); process++)
                put_samples(out, statistic, json_array_get(processes, process));
    }
}
