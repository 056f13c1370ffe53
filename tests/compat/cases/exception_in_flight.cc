// Destructors allocate heavily while an exception that owns blocks is unwinding,
// as transaction rollback does in MySQL clients and LibreOffice.
#include "case.h"

struct Error {
    void *details[CANARIES];
    Error()
    {
        plant_canaries(details, CANARIES);
    }
};

struct Transaction {
    ~Transaction()
    {
        scrub();
        churn(LEAK_BYTES / 2);
    }
};

static NOINLINE void raise_error()
{
    throw Error();
}

static NOINLINE void update()
{
    Transaction transaction;
    raise_error();
}

static NOINLINE void log_and_rethrow()
{
    try {
        update();
    } catch (...) {
        scrub();
        churn(LEAK_BYTES / 2);
        throw;
    }
}

int main()
{
    try {
        log_and_rethrow();
    } catch (Error &error) {
        check_canaries(error.details, CANARIES);
        return 0;
    }
    return 1;
}
