/* collect_command.h - the text of a "collect" document, for gleaner report too. */
#ifndef TOOLS_COMMANDS_COLLECT_COMMAND_H
#define TOOLS_COMMANDS_COLLECT_COMMAND_H

#include <jansson.h>
#include <stdio.h>

void collection_write_text(FILE *stream, const json_t *document);

#endif
