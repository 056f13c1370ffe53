#include "scan/held/findings.h"

enum { SIGHTINGS_MAX = 64, STREAMS_MAX = 4096 };

/* The first unknown word of a file. A wrapper may be just about to report it. */
struct sighting {
    struct gl_census_entry file;
    gl_source source;
    uint64_t word;
};

struct stream {
    struct gl_key key;
    bool before_census;
};

static struct sighting *sightings; /* in own memory, since the words must not be roots */
static size_t sighting_count;
/* Both change under the ledger's lock, so that a fork finds them whole. */
static struct gl_table suspects = {.item_size = sizeof(struct gl_census_entry)};
static struct gl_table streams = {.item_size = sizeof(struct stream)};
static _Atomic bool has_new_stream;
static bool (*_Atomic is_worth_holding)(uintptr_t word);

void gl_held_set_filter(bool (*filter)(uintptr_t word))
{
    is_worth_holding = filter;
}

bool gl_held_is_worth_holding(uintptr_t word)
{
    return !is_worth_holding || is_worth_holding(word);
}

static void add_file(struct gl_table *files, const struct gl_census_entry *file)
{
    struct gl_census_entry *added = gl_table_add(files, file->key);
    if (added)
        *added = *file;
    else
        gl_held_ledger.lost = true;
}

static void add_suspect(const struct gl_census_entry *file)
{
    gl_held_acquire();
    add_file(&suspects, file);
    gl_held_release();
}

static void sight(const struct gl_census_entry *file, gl_source source, uint64_t word)
{
    if (!sightings)
        sightings = gl_own_alloc(SIGHTINGS_MAX * sizeof *sightings);
    if (!sightings || sighting_count == SIGHTINGS_MAX ||
        (sighting_count && sightings[sighting_count - 1].file.fd == file->fd))
        return;
    sightings[sighting_count++] = (struct sighting){*file, source, word};
}

void gl_findings_adopt(struct gl_survey *survey, const struct gl_census_entry *file,
                       const struct gl_message *message, uint64_t word)
{
    if (!gl_may_point_to_heap(word))
        return;
    word &= GL_ADDRESS_MASK;
    if (!gl_held_is_worth_holding(word))
        return;
    bool unknown = gl_ledger_adopt(gl_held_acquire(), message, word);
    gl_held_release();
    bool doomed = survey->doomed && survey->doomed(survey->doomed_context, word);
    survey->found_doomed |= doomed;
    if (file && doomed)
        add_suspect(file);
    else if (file && unknown)
        sight(file, message->source, word);
}

static void drop_reported_sightings(void)
{
    const struct gl_ledger *ledger = gl_held_acquire();
    size_t kept = 0;
    for (size_t i = 0; i < sighting_count; i++)
        if (!gl_ledger_was_reported(ledger, sightings[i].source, sightings[i].word))
            sightings[kept++] = sightings[i];
    sighting_count = kept;
    gl_held_release();
}

static void add_sighted_files(struct gl_table *files)
{
    drop_reported_sightings();
    gl_held_acquire();
    for (size_t i = 0; i < sighting_count; i++)
        add_file(files, &sightings[i].file);
    gl_held_release();
}

void gl_findings_convict(void)
{
    add_sighted_files(&suspects);
    sighting_count = 0;
}

/* ---- Files that stdio writes to ---- */

void gl_findings_stream_opened(int fd)
{
    struct gl_file file = gl_file_identify(fd);
    bool may_be_own =
        file.type == GL_FILE_PIPE || (file.type == GL_FILE_SOCKET && gl_socket_is_stream_pair(fd));
    struct gl_ledger *ledger = may_be_own ? gl_held_enter() : NULL;
    if (!ledger)
        return;
    struct gl_key key = {file.type, file.id};
    struct stream *stream = streams.count < STREAMS_MAX ? gl_table_add(&streams, key) : NULL;
    if (stream)
        stream->before_census = false;
    has_new_stream = true;
    gl_held_leave();
}

bool gl_findings_has_new_stream(void)
{
    return has_new_stream;
}

void gl_findings_before_census(void)
{
    gl_held_acquire();
    size_t cursor = 0;
    for (struct stream *stream; (stream = gl_table_next(&streams, &cursor));)
        stream->before_census = true;
    has_new_stream = false;
    gl_held_release();
}

static bool is_after_census(void *stream, void *unused)
{
    (void)unused;
    return !((struct stream *)stream)->before_census;
}

void gl_findings_suspect_streams(const struct gl_census *census)
{
    bool any_socket = false;
    size_t cursor = 0;
    const struct gl_census_entry *file;
    gl_held_acquire();
    for (const struct stream *stream; (stream = gl_table_next(&streams, &cursor));) {
        file = gl_table_find(&census->entries, stream->key);
        if (file && stream->key.first == GL_FILE_SOCKET)
            any_socket = true;
        else if (file && file->readable && file->writable)
            add_file(&suspects, file);
    }
    gl_held_release();
    /* The kernel does not say which socket is the other end. */
    cursor = 0;
    while (any_socket && (file = gl_census_next(census, GL_FILE_SOCKET, &cursor)))
        if (gl_socket_is_stream_pair(file->fd))
            add_suspect(file);
    gl_held_acquire();
    gl_table_sweep(&streams, is_after_census, NULL);
    gl_held_release();
}

void gl_findings_forget(void)
{
    suspects = (struct gl_table){.item_size = suspects.item_size};
    streams = (struct gl_table){.item_size = streams.item_size};
}

void gl_findings_after_fork(void)
{
    has_new_stream = streams.count > 0;
}

/* ---- Suspects ---- */

static bool follow_suspect(void *item, void *census)
{
    struct gl_census_entry *suspect = item;
    const struct gl_census_entry *now =
        gl_census_find(census, (enum gl_file_type)suspect->key.first, suspect->key.second);
    if (now)
        suspect->fd = now->fd;
    return now != NULL;
}

void gl_findings_review(const struct gl_census *census)
{
    drop_reported_sightings();
    gl_held_acquire();
    if (census->complete)
        gl_table_sweep(&suspects, follow_suspect, (void *)census);
    gl_held_release();
}

bool gl_findings_is_suspect(const struct gl_census_entry *file)
{
    gl_held_acquire();
    bool found = gl_table_find(&suspects, file->key) != NULL;
    gl_held_release();
    return found;
}

bool gl_findings_suspects(struct gl_census *census)
{
    *census = (struct gl_census){.entries = {.item_size = sizeof(struct gl_census_entry)}};
    add_sighted_files(&census->entries);
    size_t cursor = 0;
    for (const struct gl_census_entry *suspect; (suspect = gl_table_next(&suspects, &cursor));)
        add_file(&census->entries, suspect);
    return census->entries.count > 0;
}
