/* What an index adds to a schema besides its columns: a log, the triggers that fill it, a guard and
 * a table for its stamp. docs/reference/indexes.md describes each. All this runs in arena_run(). */
#ifndef SIEVE_INDEX_INDEX_SCHEMA_H
#define SIEVE_INDEX_INDEX_SCHEMA_H

#include "base/arena.h"
#include "base/value.h"
#include "host/connection.h"

#define INDEX_INSERT "sieveinsert"
#define INDEX_LOG "sievelog"
#define INDEX_STAMP "sievestamp"
#define INDEX_TOP "unused" /* the stamp's column, named by the format: the copy's highest rowid */

struct index_arguments {
  const char *schema, *name, *table;
  const char **columns; /* none stands for all */
  int column_count;
  /* The table's other columns when the index was made. If one of `columns` is gone, it may have
   * been renamed, so the index takes every column but these. */
  const char **omitted;
  int omitted_count;
  /* All that as its stamp's table spells it, or NULL if a virtual table's arguments do. */
  const char *definition;
  bool is_new; /* a column that is missing is a mistake */
};

struct table_column {
  struct column_type type;
  bool generated, indexed;
  bool in_key;                 /* some unique index depends on it */
  const char *null_stands_for; /* the default of a NOT NULL column, or NULL */
  bool null_is_unknown;        /* a trigger cannot tell what key a NULL in it will become */
};

/* The ordinary table as it is now. */
struct indexed_table {
  struct connection *connection;
  struct arena *arena;
  const struct index_arguments *index;
  const char *name;
  const char *rowid;       /* a name for the rowid that no column has taken */
  const char *integer_key; /* the INTEGER PRIMARY KEY, or NULL */
  struct table_column *columns;
  int column_count;
  struct column_type *indexed; /* in the index's order */
  int indexed_count;

  /* From index_triggers(). */
  bool has_compound_key; /* some unique index depends on several columns */
};

/* Declines, with the cause, a table that cannot be indexed. */
struct indexed_table *indexed_table_read(struct connection *connection, struct arena *arena,
                                         const struct index_arguments *index);
struct table_column *indexed_table_column(const struct indexed_table *table, const char *name);

/* "SELECT rowid, columns FROM table", where the table is called t. Declines if an authorizer hides
 * a column. */
const char *indexed_table_select(const struct indexed_table *table);

enum index_trigger {
  TRIGGER_INSERT,
  TRIGGER_REPLACE,
  TRIGGER_UPDATE,
  TRIGGER_KEY,
  TRIGGER_DELETE,
  TRIGGER_COUNT
};

/* What follows each trigger's name in its CREATE statement, or NULL if the table needs none.
 * Declines a key that they cannot watch. */
void index_triggers(struct indexed_table *table, const char *definitions[TRIGGER_COUNT]);

/* Whether a trigger of the application's runs before the one for inserts, and so may skip it. */
bool index_trigger_is_preceded(const struct indexed_table *table);

/* Whether this connection has a TEMP trigger that runs after inserts into a table of this name. It
 * runs before the file's triggers, and may skip them. */
bool index_meets_temp_trigger(struct connection *connection, struct arena *arena,
                              const char *table);

/* The name of the table of each such trigger, in column 0 of the rows that this steps to. */
sqlite3_stmt *temp_triggers_open(struct connection *connection, struct arena *arena);
bool temp_triggers_next(struct connection *connection, struct arena *arena, sqlite3_stmt *row);

/* Whether a REPLACE could delete a row that no trigger names. Ask after index_triggers(). */
bool index_may_miss_deletes(const struct indexed_table *table);

enum index_fit {
  FIT_NONE,  /* an object is missing, or the copy has other columns */
  FIT_LOOSE, /* some object is not what the table needs now, so a write may get past the log */
  FIT_TIGHT
};

/* For a tight fit, *stamp is a number that stays the same as long as the schema only gains other
 * objects. */
enum index_fit index_objects_fit(struct indexed_table *table, int64_t *stamp);

/* With `mend`, objects that are there already are kept or replaced, and else they are an error. */
void index_objects_create(struct indexed_table *table, bool mend);
void index_objects_drop(struct connection *connection, struct arena *arena,
                        const struct index_arguments *index);

#endif
