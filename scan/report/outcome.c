#include "scan/report/outcome.h"

/* The start of the file. The groups follow. */
struct header {
    struct gl_leak_counts counts;
    struct gl_amount leaked;
    size_t group_count;
};

bool gl_outcome_save(const struct gl_outcome *outcome, int fd)
{
    const struct gl_vector *groups = &outcome->groups.list;
    struct header header = {outcome->counts, outcome->leaked, groups->count};
    return gl_write_all(fd, &header, sizeof header) &&
           gl_write_all(fd, groups->items, groups->count * sizeof(struct gl_group));
}

static bool read_groups(int fd, size_t count, struct gl_groups *groups)
{
    struct gl_group batch[64];
    for (size_t done = 0; done < count;) {
        size_t part = gl_min(count - done, GL_COUNT(batch));
        size_t offset = sizeof(struct header) + done * sizeof *batch;
        if (gl_sys(SYS_pread64, fd, batch, part * sizeof *batch, offset) !=
            (long)(part * sizeof *batch))
            return false;
        for (size_t i = 0; i < part; i++)
            gl_groups_add(groups, &batch[i]);
        done += part;
    }
    return !groups->failed;
}

bool gl_outcome_load(struct gl_outcome *outcome, int fd)
{
    struct header header;
    if (gl_sys(SYS_pread64, fd, &header, sizeof header, 0) != sizeof header)
        return false;
    *outcome = (struct gl_outcome){.counts = header.counts, .leaked = header.leaked};
    if (read_groups(fd, header.group_count, &outcome->groups))
        return true;
    gl_groups_free(&outcome->groups);
    return false;
}

/* In a first report everything has grown, so the second names even a slow source. */
void gl_outcome_focus_on_growth(const struct gl_outcome *outcome,
                                const struct gl_baseline *baseline, struct gl_focus *focus)
{
    for (size_t i = 0; i < outcome->groups.list.count; i++) {
        const struct gl_group *site = gl_groups_at(&outcome->groups, i);
        const struct gl_group *before = gl_groups_find(&baseline->groups, site->key);
        bool uncertain = site->key.stack == GL_NO_STACK || site->flags & GL_FIGURE_ESTIMATED;
        if (uncertain && site->amount.blocks > (before ? before->amount.blocks : 0))
            gl_focus_glance(focus, site->key.slot_size);
    }
}

void gl_baseline_replace(struct gl_baseline *baseline, struct gl_outcome *outcome)
{
    gl_groups_free(&baseline->groups);
    *baseline = (struct gl_baseline){outcome->groups, gl_clock_ns(CLOCK_MONOTONIC)};
    outcome->groups = (struct gl_groups){0};
}
