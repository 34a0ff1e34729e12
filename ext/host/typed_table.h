/* Table-valued functions whose columns have given affinities and collations. SQLite fixes a
 * module's columns when it connects, so each list of types gets a module of its own, named by its
 * hash and registered on first use. */
#ifndef SIEVE_HOST_TYPED_TABLE_H
#define SIEVE_HOST_TYPED_TABLE_H

#include "base/arena.h"
#include "base/value.h"
#include "host/connection.h"

/* Functions that differ only in their columns. */
struct typed_family {
  const char *name;
  const sqlite3_module *module; /* in static memory */
  const char *column_prefix;    /* the columns are this and a number from 0 */
  int argument_count;
};

struct typed_table {
  sqlite3_vtab base;
  struct connection *connection;
  int column_count; /* the arguments, hidden, come after these */
  int argument_count;
  int64_t planned; /* for the family's own use */
};

/* The name of the family's function for these types. A declared type is kept if it has the column's
 * affinity. The function is direct-only. */
const char *typed_table_name(struct connection *connection, struct arena *arena,
                             const struct typed_family *family, const struct column_type *types,
                             int count);

/* Writes what follows a column's name in the schema of a virtual table. */
void typed_table_print_type(sqlite3_str *sql, const struct column_type *type);

/* A family's xConnect and xDisconnect. */
int typed_table_connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                        sqlite3_vtab **result, char **message);
int typed_table_disconnect(sqlite3_vtab *table);

/* For xBestIndex: has all the arguments passed to xFilter, or returns SQLITE_CONSTRAINT. */
int typed_table_use_arguments(sqlite3_vtab *table, sqlite3_index_info *index);

#endif
