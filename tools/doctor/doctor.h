/* doctor.h - the findings of `gleaner doctor`. */
#ifndef TOOLS_DOCTOR_DOCTOR_H
#define TOOLS_DOCTOR_DOCTOR_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum health { HEALTH_OK, HEALTH_WARNING, HEALTH_FATAL };

struct finding {
    const char *section, *subject;
    enum health health;
    char *detail;
};

struct findings {
    struct finding *items;
    size_t count;
    const char *section; /* of those that are added next */
};

/* `subject` must be static. */
void findings_add(struct findings *findings, const char *subject, enum health health,
                  const char *format, ...) __attribute__((format(printf, 4, 5)));

json_t *doctor_document(const struct findings *findings, bool usable);
void doctor_write_text(FILE *out, const json_t *document);

void examine_system(struct findings *findings);
void examine_barriers(struct findings *findings);
/* `flags` are settings that override those of GLEANER_OPTIONS. */
void examine_options(struct findings *findings, const char *flags);
/* Runs `doctor --leak` under the collector with those options, which must be valid. */
void rehearse(struct findings *findings, const char *flags);
void leak_for_rehearsal(void);
void examine_binary(struct findings *findings, const char *name);

#endif
