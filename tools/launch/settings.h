/* settings.h - building the text of GLEANER_OPTIONS. */
#ifndef TOOLS_LAUNCH_SETTINGS_H
#define TOOLS_LAUNCH_SETTINGS_H

#include "scan/options/options.h"

/* Both grow *settings, a malloc'ed string or NULL. The first ignores NULL and empty text. */
void settings_append(char **settings, const char *more);
void settings_append_value(char **settings, const char *key, const char *value);

/* Parses `settings` over the defaults. Exits with EXIT_USAGE on a fault, naming `origin`. */
void settings_parse(const char *settings, const char *origin, struct gl_options *options);

/* Makes relative names absolute, for descendants that start in another directory, and exits if
 * the directory of a file is missing. */
void settings_anchor_files(char **settings);

#endif
