#include "scan/held/unreported.h"

enum { CANDIDATES_MAX = 64, STREAMS_MAX = 4096 };

/* The first unknown word of a file. A wrapper may be just about to report it. */
struct candidate {
    struct gl_open_file file;
    gl_source source;
    uint64_t word;
};

struct stream {
    struct gl_key key;
    bool before_listing;
};

static struct candidate *candidates; /* in own memory, since the words must not be roots */
static size_t candidate_count;
/* Both change under the ledger's lock, so that a fork finds them whole. */
static struct gl_table watched = {.item_size = sizeof(struct gl_open_file)};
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

static void add_file(struct gl_table *files, const struct gl_open_file *file)
{
    struct gl_open_file *added = gl_table_add(files, file->key);
    if (added)
        *added = *file;
    else
        gl_held_mark_incomplete();
}

static void watch(const struct gl_open_file *file)
{
    gl_held_acquire();
    add_file(&watched, file);
    gl_held_release();
}

static void add_candidate(const struct gl_open_file *file, gl_source source, uint64_t word)
{
    if (!candidates)
        candidates = gl_own_alloc(CANDIDATES_MAX * sizeof *candidates);
    if (!candidates || candidate_count == CANDIDATES_MAX ||
        (candidate_count && candidates[candidate_count - 1].file.fd == file->fd))
        return;
    candidates[candidate_count++] = (struct candidate){*file, source, word};
}

void gl_unreported_adopt(struct gl_survey *survey, const struct gl_open_file *file,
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
        watch(file);
    else if (file && unknown)
        add_candidate(file, message->source, word);
}

static void drop_reported_candidates(void)
{
    const struct gl_ledger *ledger = gl_held_acquire();
    size_t kept = 0;
    for (size_t i = 0; i < candidate_count; i++)
        if (!gl_ledger_was_reported(ledger, candidates[i].source, candidates[i].word))
            candidates[kept++] = candidates[i];
    candidate_count = kept;
    gl_held_release();
}

static void add_candidate_files(struct gl_table *files)
{
    drop_reported_candidates();
    gl_held_acquire();
    for (size_t i = 0; i < candidate_count; i++)
        add_file(files, &candidates[i].file);
    gl_held_release();
}

void gl_unreported_watch_candidates(void)
{
    add_candidate_files(&watched);
    candidate_count = 0;
}

/* ---- Files that stdio writes to ---- */

void gl_unreported_stream_opened(int fd)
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
        stream->before_listing = false;
    has_new_stream = true;
    gl_held_leave();
}

bool gl_unreported_has_new_stream(void)
{
    return has_new_stream;
}

void gl_unreported_before_listing(void)
{
    gl_held_acquire();
    size_t cursor = 0;
    for (struct stream *stream; (stream = gl_table_next(&streams, &cursor));)
        stream->before_listing = true;
    has_new_stream = false;
    gl_held_release();
}

static bool is_after_listing(void *stream, void *unused)
{
    (void)unused;
    return !((struct stream *)stream)->before_listing;
}

void gl_unreported_watch_streams(const struct gl_open_files *files)
{
    bool any_socket = false;
    size_t cursor = 0;
    const struct gl_open_file *file;
    gl_held_acquire();
    for (const struct stream *stream; (stream = gl_table_next(&streams, &cursor));) {
        file = gl_table_find(&files->entries, stream->key);
        if (file && stream->key.first == GL_FILE_SOCKET)
            any_socket = true;
        else if (file && file->readable && file->writable)
            add_file(&watched, file);
    }
    gl_held_release();
    /* The kernel does not say which socket is the other end. */
    cursor = 0;
    while (any_socket && (file = gl_open_files_next(files, GL_FILE_SOCKET, &cursor)))
        if (gl_socket_is_stream_pair(file->fd))
            watch(file);
    gl_held_acquire();
    gl_table_sweep(&streams, is_after_listing, NULL);
    gl_held_release();
}

void gl_unreported_forget(void)
{
    watched = (struct gl_table){.item_size = watched.item_size};
    streams = (struct gl_table){.item_size = streams.item_size};
}

void gl_unreported_after_fork(void)
{
    has_new_stream = streams.count > 0;
}

/* ---- Watched files ---- */

static bool follow_watched(void *item, void *files)
{
    struct gl_open_file *file = item;
    const struct gl_open_file *now =
        gl_open_files_find(files, (enum gl_file_type)file->key.first, file->key.second);
    if (now)
        file->fd = now->fd;
    return now != NULL;
}

void gl_unreported_review(const struct gl_open_files *files)
{
    drop_reported_candidates();
    gl_held_acquire();
    if (files->complete)
        gl_table_sweep(&watched, follow_watched, (void *)files);
    gl_held_release();
}

bool gl_unreported_is_watched(const struct gl_open_file *file)
{
    gl_held_acquire();
    bool found = gl_table_find(&watched, file->key) != NULL;
    gl_held_release();
    return found;
}

bool gl_unreported_list_watched(struct gl_open_files *files)
{
    *files = (struct gl_open_files){.entries = {.item_size = sizeof(struct gl_open_file)}};
    add_candidate_files(&files->entries);
    size_t cursor = 0;
    for (const struct gl_open_file *file; (file = gl_table_next(&watched, &cursor));)
        add_file(&files->entries, file);
    return files->entries.count > 0;
}
