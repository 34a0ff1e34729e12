/* One line on stderr that shows how far a long load has come. It appears only on a terminal, after
 * the first second, and is erased at the end. */
#ifndef SIEVE_API_PROGRESS_H
#define SIEVE_API_PROGRESS_H

#include "base/arena.h"

#include <stdint.h>

/* Clearing the arena erases the line. */
struct progress *progress_create(struct arena *arena);

/* `share` is from 0 to 1. It and `rows` are negative where they are not known. */
void progress_show(struct progress *progress, const char *activity, int64_t rows, double share);

#endif
