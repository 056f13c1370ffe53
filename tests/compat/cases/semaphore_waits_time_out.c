// Waits on POSIX and System V semaphores and on a bare futex with a timeout, and takes
// any other error for a fault, as PostgreSQL's and many home-made locks do.
#include "timeouts.h"
#include <linux/futex.h>
#include <sys/sem.h>
#include <sys/syscall.h>

static sem_t *semaphore;
static int set;

static void call_sem_timedwait(void)
{
    struct timespec deadline;
    CHECK_TIMES_OUT((deadline = deadline_on(CLOCK_REALTIME),
                     sem_timedwait(semaphore, &deadline) == -1 && errno == ETIMEDOUT));
}

static void call_sem_clockwait(void)
{
    struct timespec deadline;
    CHECK_TIMES_OUT(
        (deadline = deadline_on(CLOCK_MONOTONIC),
         sem_clockwait(semaphore, CLOCK_MONOTONIC, &deadline) == -1 && errno == ETIMEDOUT));
}

static void call_semtimedop(void)
{
    struct sembuf take = {.sem_op = -1};
    CHECK_TIMES_OUT(semtimedop(set, &take, 1, TIMEOUT_TIMESPEC) == -1 && errno == EAGAIN);
}

static void call_futex(void)
{
    int *word = allocate_zeroed(sizeof *word);
    CHECK_TIMES_OUT(syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 0, TIMEOUT_TIMESPEC) == -1 &&
                    errno == ETIMEDOUT);
}

static void remove_set(void)
{
    semctl(set, 0, IPC_RMID);
}

int main(void)
{
    semaphore = allocate(sizeof *semaphore);
    set = semget(IPC_PRIVATE, 1, 0600);
    if (set < 0)
        skip("no System V semaphores");
    CHECK(atexit(remove_set) == 0 && sem_init(semaphore, 0, 0) == 0);
    CALL_WHILE_CHURNING(call_sem_timedwait, call_sem_clockwait, call_semtimedop, call_futex);
}
