/* The least or greatest value of a whole column, from the few parts whose bounds allow it. */
#ifndef SIEVE_COLUMN_EXTREME_H
#define SIEVE_COLUMN_EXTREME_H

#include "base/arena.h"
#include "column/source.h"

/* Under BINARY, over the rows that are alive; NULL if none has a value. Its bytes are the arena's.
 * False if the column may hold numbers, of which equal ones can differ. */
bool column_extreme(struct arena *arena, struct source *source, int column, bool greatest,
                    struct value *extreme);

#endif
