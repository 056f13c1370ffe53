#include "scan/held/pins.h"

#include <fcntl.h>

enum { TIDY_MIN_COUNT = 256 };

struct pin {
    struct gl_key key; /* the first page, and the request while it lasts */
    uintptr_t end;
    uint64_t serial;
};

/* Ended requests merge by page, so `filled` stops growing even if nothing harvests it. */
static struct gl_table pending = {.item_size = sizeof(struct pin)};
static struct gl_table filled = {.item_size = sizeof(struct pin)};
static size_t count_after_tidy;

bool gl_reads_directly(int fd)
{
    long flags = gl_sys(SYS_fcntl, fd, F_GETFL);
    return flags >= 0 && flags & O_DIRECT;
}

static void add(struct gl_ledger *ledger, struct gl_table *table, struct gl_key key, uintptr_t end)
{
    struct pin *pin = gl_table_add(table, key);
    if (pin)
        *pin = (struct pin){key, gl_max(pin->end, end), gl_ledger_tick(ledger)};
    else
        ledger->lost = true;
}

static bool keep_pending(void *item, void *ledger)
{
    const struct pin *pin = item;
    const struct gl_channel *request = gl_ledger_find(ledger, pin->key.second);
    if (request && request->released.serial < pin->serial)
        return true;
    add(ledger, &filled, (struct gl_key){pin->key.first, 0}, pin->end);
    return false;
}

static void tidy(struct gl_ledger *ledger)
{
    gl_table_sweep(&pending, keep_pending, ledger);
    count_after_tidy = pending.count;
}

struct pinning {
    struct gl_ledger *ledger;
    gl_source request;
};

static void pin_buffer(void *context, struct gl_range buffer)
{
    const struct pinning *pinning = context;
    struct gl_key key = {gl_align_down(buffer.start, GL_PAGE), pinning->request};
    if (key.first && buffer.start < buffer.end && buffer.end <= GL_ADDRESS_MASK)
        add(pinning->ledger, &pending, key, gl_align_up(buffer.end, GL_PAGE));
}

void gl_pins_add(struct gl_ledger *ledger, struct gl_channel *request, struct gl_buffers buffers)
{
    GL_CHECK_LOCKED(&ledger->lock);
    if (!request)
        return;
    if (pending.count >= TIDY_MIN_COUNT + 2 * count_after_tidy)
        tidy(ledger);
    if (!request->pending) /* no completion will come, and the channel must outlast the sweeps */
        request->pending = 1;
    gl_buffers_each(buffers, pin_buffer, &(struct pinning){ledger, request->key.first});
}

static void visit_all(const struct gl_table *table, gl_range_visitor *visit, void *context)
{
    size_t cursor = 0;
    for (const struct pin *pin; (pin = gl_table_next(table, &cursor));)
        visit(context, (struct gl_range){pin->key.first, pin->end});
}

void gl_pins_harvest(struct gl_ledger *ledger, gl_range_visitor *visit, void *context)
{
    GL_CHECK_LOCKED(&ledger->lock);
    tidy(ledger);
    visit_all(&pending, visit, context);
    visit_all(&filled, visit, context);
    gl_table_free(&filled);
}
