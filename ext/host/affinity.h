/* Affinity, applied as an ordinary table applies it. Conversions between text and numbers differ
 * from one version of SQLite to the next, so the host makes them. */
#ifndef SIEVE_HOST_AFFINITY_H
#define SIEVE_HOST_AFFINITY_H

#include "host/connection.h"
#include "host/values.h"

/* The value that a column of this affinity would hold. It may change the type of `source`, which
 * keeps the bytes and must not be from sqlite3_value_dup(). Returns SQLITE_OK or SQLITE_NOMEM. */
MUST_USE int affinity_from_sqlite(sqlite3_value *source, enum affinity affinity,
                                  struct value *value);
MUST_USE int affinity_row_from_sqlite(sqlite3_value **sources, const struct column_type *columns,
                                      int count, struct value *row);

/* Applies the affinity if that needs no help from SQLite, and returns whether it could. Any thread
 * may call it. */
bool affinity_apply_alone(struct value *value, enum affinity affinity);

/* Converts values that SQLite did not supply. Set `connection` in a zeroed struct. */
struct converter {
  struct connection *connection;
  sqlite3_stmt *echo;
  char text[48]; /* of the last number that was made text */
};

/* New bytes are valid until the next call. */
MUST_USE int converter_apply(struct converter *converter, struct value *value,
                             enum affinity affinity, struct error *error);
void converter_close(struct converter *converter);

/* False only for what no version of SQLite takes for a number, and for all but text. */
bool text_may_be_number(const struct value *value);

#endif
