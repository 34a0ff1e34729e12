/* The rows of an INSERT ... SELECT, offered to a column table as the columns that they are.
 *
 * The offer stands in connection->offer while SQLite inserts the first row, and lapses unless the
 * table takes it then. Only SQLite can count rows for changes(), so it goes on to insert as many
 * blank ones, for which the table only gives the rowids. */
#ifndef SIEVE_REWRITE_OFFER_H
#define SIEVE_REWRITE_OFFER_H

#include "column/chunk.h"

struct sheet;
struct syntax;

struct offer {
  const struct syntax *insert;
  const struct sheet *sheet; /* on the host */
  const char *table;
  int64_t rows;
  int column_count;
  bool is_taken;      /* these two are the table's to set */
  int64_t last_rowid; /* that it has given */
};

struct offer offer_of(const struct syntax *insert, const struct sheet *sheet);

/* The table's column that is to get this one; NULL if the statement names none. */
const char *offer_name(const struct offer *offer, int column);

bool offer_has_null(const struct offer *offer, int column);

/* As field_chunk(). */
MUST_USE int offer_chunk(const struct offer *offer, int column, int64_t first, uint32_t rows,
                         struct chunk *chunk);

#endif
