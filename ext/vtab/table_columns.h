/* The column definitions of USING sieve(...). */
#ifndef SIEVE_VTAB_TABLE_COLUMNS_H
#define SIEVE_VTAB_TABLE_COLUMNS_H

#include "base/arena.h"
#include "base/value.h"

/* Fails through the arena on any constraint that a column table would not enforce. Mistakes of
 * syntax are left for sqlite3_declare_vtab() to find. */
void column_definition_read(struct arena *arena, const char *definition, struct column_type *type,
                            bool *not_null);

#endif
