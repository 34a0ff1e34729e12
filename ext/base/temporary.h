/* Temporary files, which have no name and vanish when they are closed. */
#ifndef SIEVE_BASE_TEMPORARY_H
#define SIEVE_BASE_TEMPORARY_H

#include "base/error.h"

#include <stdio.h>

/* In $TMPDIR, or else /tmp. NULL on failure, with errno set. */
FILE *temporary_open(void);

/* Memory in such a file, which the system may page out. It is for munmap(). NULL likewise. */
void *temporary_map(size_t bytes);

/* The error for any failed call on such a file, from errno. */
int temporary_error(struct error *error);

#endif
