/* bounds.h - sizes that the options are checked against. */
#ifndef GL_BOUNDS_H
#define GL_BOUNDS_H

enum { GL_PATH_MAX = 1024, GL_MARKERS_MAX = 64, GL_ASSISTANTS_MAX = 8 };

#endif
