// Trusts a blocking write to a pipe to write everything, as programs that handle no
// signals may. A signal that arrives midway would cut it short.
#include "case.h"

static int ends[2];
static char sent[MIB], received[16 * KIB];

static void *drain(void *unused)
{
    while (TEMP_FAILURE_RETRY(read(ends[0], received, sizeof received)) > 0)
        usleep(100);
    return NULL;
}

static void send_all(void)
{
    CHECK(write(ends[1], sent, sizeof sent) == sizeof sent);
}

int main(void)
{
    CHECK(pipe(ends) == 0);
    pthread_t reader = start_thread(drain, NULL);
    REPEAT_WHILE_CHURNING(send_all);
    close(ends[1]);
    join_thread(reader);
}
