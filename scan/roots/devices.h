/* devices.h - telling a device from a regular file, where both are mapped from under /dev. */
#ifndef GL_DEVICES_H
#define GL_DEVICES_H

#include "scan/os/sys.h"

/* From the thread that runs the cycle, for a line of /proc/PID/maps. False if it cannot be told. */
bool gl_is_regular_file(const char *name, uint64_t file_system, uint64_t inode);

#endif
