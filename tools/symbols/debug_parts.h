/* debug_parts.h - debug information that is compressed, or kept in further files: finds what libdw
 * would not, and says what cannot be read.
 *
 * A flaw is the rest of a sentence that begins with the module's path. The caller frees it. */
#ifndef TOOLS_SYMBOLS_DEBUG_PARTS_H
#define TOOLS_SYMBOLS_DEBUG_PARTS_H

#include <elfutils/libdwfl.h>
#include <stdbool.h>

/* The file into which dwz moved what several modules share. It must outlive their Dwarf. */
struct shared_part {
    Dwarf *dwarf; /* NULL unless it was opened here */
    int fd;
    bool foreign; /* libdw has taken another build's, whose names would be wrong */
};

/* Gives `dwarf`, which was read from `path`, its shared part if it has one. Returns a flaw or NULL.
 */
char *shared_part_attach(struct shared_part *part, Dwarf *dwarf, const char *path,
                         const char *debug_directory);
void shared_part_close(struct shared_part *part);

/* The flaw of a file with sections that libdw cannot unpack or follow, or NULL. */
char *flaw_in_sections(const char *path);

/* The flaw of a module whose split units libdw did not find. */
char *flaw_of_split_units(const char *module_path);

#endif
