#include "scan/held/uring_instances.h"

#include "scan/held/request_buffers.h"
#include "scan/held/uring_queues.h"
#include "scan/os/lines.h"
#include "scan/os/maps_line.h"
#include "scan/os/proc.h"
#include "scan/os/safe_read.h"
#include "scan/os/service.h"

#include <sys/mman.h>

enum { ENTER_REGISTERED_RING = 1 << 4 };
#define REGISTER_USE_REGISTERED_RING (1U << 31)
/* The kernel cancels a closed ring's requests in the background, so their buffers get a cycle. */
enum { ABSENCES_UNTIL_CLOSED = 2 };
enum { RINGS_MAX = 4096 };

static const char unwrapped[] =
    "an io_uring is driven by inline system calls, so its requests cannot be seen";
static const char by_index[] = "an io_uring is used by its index, so its requests cannot be seen";
static const char unmapped[] = "the queues of an io_uring cannot be found in /proc/self/maps";

static struct gl_table rings = {.item_size = sizeof(struct gl_ring)};
static _Atomic unsigned being_created, being_registered;

static struct gl_ring *find_ring(uint64_t inode)
{
    GL_CHECK("lock.held", gl_held_is_locked());
    return gl_table_find(&rings, (struct gl_key){inode, 0});
}

static struct gl_ring *add_ring(struct gl_ledger *ledger, uint64_t inode, int fd)
{
    struct gl_ring *ring = inode ? gl_table_add(&rings, (struct gl_key){inode, 0}) : NULL;
    if (ring) {
        ring->fd = fd;
        ring->created = gl_ledger_tick(ledger);
        ring->has_descriptor = true;
        ring->absences = 0;
    } else {
        ledger->lost = true;
    }
    return ring;
}

static uint64_t inode_of(int fd)
{
    struct gl_file file = gl_file_identify(fd);
    return file.type == GL_FILE_ANONYMOUS ? file.id : 0;
}

/* ---- The program's mappings ---- */

static bool parse_ring_mapping(const char *line, struct gl_maps_line *mapping)
{
    return gl_maps_line_parse(line, mapping) &&
           strstr(mapping->name, "anon_inode:[io_uring]") == mapping->name;
}

static void add_to_view(void *context, const char *line)
{
    struct gl_ring *ring = context;
    struct gl_maps_line mapping;
    if (!parse_ring_mapping(line, &mapping) || mapping.inode != ring->key.first)
        return;
    size_t size = mapping.range.end - mapping.range.start;
    struct gl_ring_view sizes = gl_ring_sizes(ring);
    bool shared = ring->parameters.features & IORING_FEAT_SINGLE_MMAP;
    bool submissions = mapping.offset == IORING_OFF_SQ_RING;
    bool completions = mapping.offset == IORING_OFF_CQ_RING;
    if (mapping.offset == IORING_OFF_SQES && size >= sizes.entries)
        ring->view.entries = mapping.range.start;
    if ((submissions || (shared && completions)) && size >= sizes.submissions)
        ring->view.submissions = mapping.range.start;
    if ((completions || (shared && submissions)) && size >= sizes.completions)
        ring->view.completions = mapping.range.start;
}

static void search_view(void *ring)
{
    gl_each_line(gl_proc_thread_path("maps").text, add_to_view, ring);
}

/* A survey's own mapping exists only under the lock, so it is never mistaken for the program's. */
static void update_view(struct gl_ring *ring)
{
    struct gl_ring_view *view = &ring->view;
    if (!gl_is_readable(view->submissions, 1) || !gl_is_readable(view->entries, 1) ||
        (view->completions
             ? view->completions != view->submissions && !gl_is_readable(view->completions, 1)
             : (int32_t)(ring->recorded - ring->next_search) >= 0)) {
        *view = (struct gl_ring_view){0};
        gl_with_private_descriptors(search_view, ring);
        ring->next_search = ring->recorded + 1;
    }
}

/* ---- The program's calls ---- */

void gl_rings_creating(void)
{
    being_created++;
}

static bool is_open(void *ring, void *ledger)
{
    if (((struct gl_ring *)ring)->absences < ABSENCES_UNTIL_CLOSED)
        return true;
    gl_ring_close(ledger, ring);
    return false;
}

void gl_rings_created(long result, const struct io_uring_params *parameters)
{
    struct gl_ledger *ledger = result >= 0 ? gl_held_enter() : NULL;
    if (ledger) {
        uint64_t inode = inode_of((int)result);
        /* Before Linux 5.12 all rings share an inode. Closed rings only leave in a survey. */
        bool ambiguous = find_ring(inode) != NULL;
        struct gl_ring *ring =
            rings.count < RINGS_MAX ? add_ring(ledger, inode, (int)result) : NULL;
        if (ring) {
            ring->parameters = *parameters;
            ring->objection = ambiguous ? "several io_urings cannot be told apart on this kernel"
                                        : gl_ring_objection(parameters);
        }
        gl_held_leave();
    }
    being_created--;
}

static void object_to_all(const char *objection)
{
    size_t cursor = 0;
    for (struct gl_ring *ring; (ring = gl_table_next(&rings, &cursor));)
        ring->objection = objection;
}

void gl_rings_enter(int fd, unsigned flags, bool submits)
{
    uint64_t inode = inode_of(fd);
    struct gl_ledger *ledger = gl_held_enter();
    if (!ledger)
        return;
    struct gl_ring *ring = find_ring(inode);
    if (flags & ENTER_REGISTERED_RING) {
        object_to_all(by_index);
    } else if (ring && !ring->objection) {
        ring->fd = fd;
        if (submits) {
            update_view(ring);
            if (!ring->view.submissions || !ring->view.entries)
                ring->objection = unmapped;
        }
        /* Completions first, so that a reused user_data starts a new request. */
        if (ring->view.completions && (submits || gl_is_readable(ring->view.completions, 1)))
            gl_ring_harvest(ledger, ring, ring->view.completions);
        if (submits && !ring->objection && !gl_ring_record(ledger, ring))
            ring->objection = unwrapped;
    }
    gl_held_leave();
}

static void record_registration(int fd, unsigned opcode, uintptr_t argument, unsigned count)
{
    uint64_t inode = inode_of(fd);
    struct gl_ledger *ledger = gl_held_enter();
    if (!ledger)
        return;
    struct gl_ring *ring = find_ring(inode);
    if (opcode & REGISTER_USE_REGISTERED_RING)
        object_to_all(by_index);
    else if (ring)
        gl_ring_register(ledger, ring, opcode, argument, count);
    gl_held_leave();
}

void gl_rings_registering(void)
{
    being_registered++;
}

void gl_rings_registered(long result, int fd, unsigned opcode, uintptr_t argument, unsigned count)
{
    if (result >= 0)
        record_registration(fd, opcode, argument, count);
    being_registered--;
}

bool gl_held_is_recording(void)
{
    return being_registered != 0;
}

void gl_rings_after_fork(void)
{
    being_created = being_registered = 0;
}

/* ---- Surveys ---- */

static uintptr_t map_part(int fd, size_t size, uint64_t offset)
{
    long address = gl_sys(SYS_mmap, NULL, size, PROT_READ, MAP_SHARED, fd, offset);
    return address < 0 ? 0 : (uintptr_t)address;
}

static void inspect(struct gl_ledger *ledger, struct gl_ring *ring, bool releases)
{
    struct gl_ring_view sizes = gl_ring_sizes(ring);
    uintptr_t submissions = map_part(ring->fd, sizes.submissions, IORING_OFF_SQ_RING);
    uintptr_t completions =
        releases ? map_part(ring->fd, sizes.completions, IORING_OFF_CQ_RING) : 0;
    if (inode_of(ring->fd) == ring->key.first) {
        if (submissions && gl_ring_was_bypassed(ring, submissions))
            ring->objection = unwrapped;
        if (completions) {
            gl_ring_harvest(ledger, ring, completions);
            gl_ring_renew_results(ledger, ring, completions);
        }
    }
    if (submissions)
        gl_sys(SYS_munmap, submissions, sizes.submissions);
    if (completions)
        gl_sys(SYS_munmap, completions, sizes.completions);
}

static void discover(struct gl_ledger *ledger, uint64_t inode, int fd)
{
    struct gl_ring *ring = find_ring(inode) ? NULL : add_ring(ledger, inode, fd);
    if (ring)
        ring->objection = unwrapped;
}

bool gl_rings_survey(struct gl_survey *survey)
{
    const struct gl_open_files *files = &survey->files;
    struct gl_ledger *ledger = gl_held_acquire();
    size_t cursor = 0;
    const struct gl_open_file *entry;
    while (!being_created && (entry = gl_open_files_next(files, GL_FILE_RING, &cursor)))
        discover(ledger, entry->key.second, entry->fd);

    bool some_closed = false;
    cursor = 0;
    for (struct gl_ring *ring; (ring = gl_table_next(&rings, &cursor));) {
        entry = gl_open_files_find(files, GL_FILE_RING, ring->key.first);
        if (!entry)
            entry = gl_open_files_find(files, GL_FILE_ANONYMOUS, ring->key.first);
        if (entry)
            ring->fd = entry->fd;
        bool open = entry || inode_of(ring->fd) == ring->key.first;
        ring->has_descriptor = open || !files->complete || ring->created > survey->began;
        some_closed |= !ring->has_descriptor;
        if (open && !ring->objection)
            inspect(ledger, ring, survey->releases);
    }
    gl_held_release();
    return some_closed && survey->releases;
}

static void note_mapped(void *unused, const char *line)
{
    (void)unused;
    struct gl_maps_line mapping;
    struct gl_ring *ring = parse_ring_mapping(line, &mapping) ? find_ring(mapping.inode) : NULL;
    if (ring)
        ring->absences = 0;
}

void gl_rings_find_closed(void)
{
    struct gl_ledger *ledger = gl_held_acquire();
    size_t cursor = 0;
    for (struct gl_ring *ring; (ring = gl_table_next(&rings, &cursor));)
        ring->absences = ring->has_descriptor ? 0 : ring->absences + 1;
    if (gl_each_line(gl_proc_thread_path("maps").text, note_mapped, NULL) > 0)
        gl_table_sweep(&rings, is_open, ledger);
    gl_held_release();
}

const char *gl_rings_objection(void)
{
    GL_CHECK("lock.held", gl_held_is_locked());
    size_t cursor = 0;
    for (const struct gl_ring *ring; (ring = gl_table_next(&rings, &cursor));)
        if (ring->objection && !ring->absences)
            return ring->objection;
    return NULL;
}

const char *gl_rings_objection_to(uint64_t inode)
{
    const struct gl_ring *ring = find_ring(inode);
    return ring ? ring->objection : unwrapped;
}

bool gl_rings_exist(void)
{
    GL_CHECK("lock.held", gl_held_is_locked());
    return rings.count > 0;
}
