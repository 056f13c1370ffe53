/* records.h - the framing of a raw stream (scan/report/format.h). */
#ifndef TOOLS_IO_RECORDS_H
#define TOOLS_IO_RECORDS_H

#include "scan/report/format.h"
#include "tools/io/input.h"

enum { STREAM_LIMIT_MIB = 256 };

/* Points into the stream, at any alignment. Start an iteration from {0}. */
struct record {
    enum gl_record_type type;
    struct bytes fixed, tail;
};

enum stream_state {
    STREAM_WHOLE,
    STREAM_CUT,     /* it ends before its end record */
    STREAM_DAMAGED, /* or of a later version */
    STREAM_BUSY,    /* the host asks for another try */
    STREAM_REFUSED, /* the host sent any other error */
};

bool records_have_magic(struct bytes stream);

/* Sets `problem` unless the stream is whole. */
enum stream_state records_check(struct bytes stream, struct problem *problem);

/* Moves to the next record. Returns false if no complete one is left. */
bool records_next(struct bytes stream, struct record *record);

/* Moves to the next record of one type. */
bool records_find(struct bytes stream, enum gl_record_type type, struct record *record);

/* Fills a struct from the record's fixed part, with zeros for fields that the writer lacked. */
void record_read(const struct record *record, void *fields, size_t size);

#endif
