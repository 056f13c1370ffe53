/* Functions after which glibc gives the kernel a pointer by calls of its own, which no wrapper
 * sees: stdio's writes, asynchronous writes, and the signal that announces the end of a request. */
#include "preload/held/observers.h"
#include "preload/host/host.h"
#include "preload/linker/next.h"
#include "scan/held/payload.h"
#include "scan/held/unreported.h"

#include <aio.h>
#include <netdb.h>
#include <stdio.h>

GL_NEXT(fdopen);

/* Looked up on first use: before glibc 2.34 they are in librt and libanl. */
GL_NEXT(aio_read);
GL_NEXT(aio_write);
GL_NEXT(aio_fsync);
GL_NEXT(lio_listio);
GL_NEXT(getaddrinfo_a);

GL_EXPORT FILE *fdopen(int fd, const char *mode)
{
    FILE *stream = gl_next(fdopen)(fd, mode);
    if (stream && strpbrk(mode, "wa+") && gl_held_may_record())
        gl_unreported_stream_opened(fd);
    return stream;
}

/* Holds the event's value while `status` says "in progress", and then while its signal is pending.
 * This comes before the call, since another thread may free the request before that returns. */
static void expect_signal(const struct sigevent *event, const int *status)
{
    if (!event || event->sigev_notify != SIGEV_SIGNAL || !event->sigev_signo)
        return;
    uint64_t value = (uintptr_t)event->sigev_value.sival_ptr;
    if (!gl_may_point_to_heap(value) || !gl_held_may_record())
        return;
    uint64_t id = (uintptr_t)status << 8 | (uint8_t)event->sigev_signo;
    struct gl_message message = {gl_source_of(GL_HELD_LIBC_REQUEST, id),
                                 gl_thread_source(GL_HELD_SIGNAL, 0, event->sigev_signo),
                                 .since = gl_held_clock(), .weight = 1, .label = -1};
    gl_held_post(&(struct gl_held_update){message, GL_UPDATE_SEND, 1, {value}});
}

/* Likewise for the pointers in what will be written. */
static void expect_write(const struct aiocb *request)
{
    struct gl_ledger *ledger =
        gl_held_searches_messages() && gl_held_may_record() ? gl_held_enter() : NULL;
    if (!ledger)
        return;
    gl_source source = gl_source_of(GL_HELD_LIBC_REQUEST, (uintptr_t)&request->__error_code << 8);
    gl_hold_payload(ledger, gl_ledger_open(ledger, source, request->aio_fildes),
                    request->aio_fildes,
                    (struct gl_buffers){(uintptr_t)request->aio_buf, request->aio_nbytes, false});
    gl_held_leave();
}

/* Until the call has marked a request as in progress, it would pass for one that is over. */
static int submitted(int result)
{
    gl_libc_submission_end();
    return result;
}

static void submitting(const struct aiocb *request)
{
    gl_libc_submission_begin();
    expect_signal(&request->aio_sigevent, &request->__error_code);
}

GL_EXPORT int aio_read(struct aiocb *request)
{
    submitting(request);
    return submitted(gl_next(aio_read)(request));
}

GL_EXPORT int aio_write(struct aiocb *request)
{
    submitting(request);
    expect_write(request);
    return submitted(gl_next(aio_write)(request));
}

GL_EXPORT int aio_fsync(int operation, struct aiocb *request)
{
    submitting(request);
    return submitted(gl_next(aio_fsync)(operation, request));
}

GL_EXPORT int lio_listio(int mode, struct aiocb *const requests[restrict], int count,
                         struct sigevent *restrict event)
{
    gl_libc_submission_begin();
    for (int i = 0; i < count; i++) {
        if (!requests[i])
            continue;
        expect_signal(&requests[i]->aio_sigevent, &requests[i]->__error_code);
        expect_signal(mode == LIO_NOWAIT ? event : NULL, &requests[i]->__error_code);
        if (requests[i]->aio_lio_opcode == LIO_WRITE)
            expect_write(requests[i]);
    }
    return submitted(gl_next(lio_listio)(mode, requests, count, event));
}

GL_ALIAS(aio_read64, aio_read);
GL_ALIAS(aio_write64, aio_write);
GL_ALIAS(aio_fsync64, aio_fsync);
GL_ALIAS(lio_listio64, lio_listio);

GL_EXPORT int getaddrinfo_a(int mode, struct gaicb *lookups[restrict], int count,
                            struct sigevent *restrict event)
{
    if (mode != GAI_NOWAIT)
        return gl_next(getaddrinfo_a)(mode, lookups, count, event);
    gl_libc_submission_begin();
    for (int i = 0; i < count; i++)
        if (lookups[i])
            expect_signal(event, &lookups[i]->__return);
    return submitted(gl_next(getaddrinfo_a)(mode, lookups, count, event));
}
