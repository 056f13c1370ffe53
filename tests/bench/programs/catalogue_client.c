// catalogue_client PORT REQUESTS RATE
// Checks and times each of catalogue_server's answers, and prints the percentiles as JSON.
// With a RATE of 0, a request follows the answer to the last, so a stall delays only one. Otherwise
// RATE are due each second and each is timed from when it was due, so a stall counts against all
// that would have queued behind it.
#include "catalogue.h"
#include <sys/prctl.h>

static void sleep_until(double due_ms)
{
    int64_t due_ns = (int64_t)(due_ms * 1e6);
    struct timespec due = {due_ns / 1000000000, due_ns % 1000000000};
    if (now_ms() < due_ms)
        CHECK(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == 0);
}

static void ask(int link, size_t serial)
{
    unsigned article = hash(serial) % ARTICLES, count = 1 + serial % 9;
    char line[LONGEST_LINE], expected[32];
    int length = snprintf(line, sizeof line, "QUOTE article-%u %u\n", article, count);
    CHECK(write(link, line, length) == length);
    length = snprintf(expected, sizeof expected, "{\"total\": %u,", count * price_of(article));
    CHECK(read_line(link, line) && strncmp(line, expected, length) == 0);
}

static int by_value(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    size_t requests = strtoul(argv[2], NULL, 10);
    double rate = strtod(argv[3], NULL);
    CHECK(requests > 0);
    // Touched now, so that no request pays for the client's page faults.
    float *latencies_us = memset(allocate(requests * sizeof(float)), 1, requests * sizeof(float));
    struct sockaddr_in address = loopback(argv[1]);
    int link = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(link, (struct sockaddr *)&address, sizeof address) == 0);
    send_at_once(link);
    CHECK(prctl(PR_SET_TIMERSLACK, 1) == 0); // The default is longer than a request.

    double start_ms = now_ms();
    for (size_t i = 0; i < requests; i++) {
        double due_ms = rate > 0 ? start_ms + 1e3 * (double)i / rate : now_ms();
        sleep_until(due_ms);
        ask(link, i);
        latencies_us[i] = (float)(1e3 * (now_ms() - due_ms));
    }
    double seconds = (now_ms() - start_ms) / 1e3;

    qsort(latencies_us, requests, sizeof *latencies_us, by_value);
    printf("{\"requests_per_s\": %.0f, \"p50_us\": %.2f, \"p99_us\": %.2f, \"p999_us\": %.2f, "
           "\"worst_us\": %.2f}\n",
           (double)requests / seconds, latencies_us[requests / 2],
           latencies_us[requests * 99 / 100], latencies_us[requests * 999 / 1000],
           latencies_us[requests - 1]);
}
