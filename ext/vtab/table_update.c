/* INSERT, UPDATE and DELETE on a sieve table. Constraints are tested before anything changes, so
 * SQLite can carry out IGNORE, FAIL, ABORT and ROLLBACK itself. */
#include "host/affinity.h"
#include "rewrite/offer.h"
#include "vtab/table.h"

enum {
  /* xUpdate's arguments */
  OLD_ROWID,
  NEW_ROWID,
  FIRST_VALUE,
  RANDOM_ROWID_TRIES = 100
};

int table_refuse_null(const struct table *table, int column, struct error *error) {
  return error_set(error, SQLITE_CONSTRAINT_NOTNULL, "NOT NULL constraint failed: %s.%s",
                   table->listed.name, table->listed.columns[column].name);
}

static int read_row(struct table *table, sqlite3_value **arguments, struct error *error) {
  int count = table->listed.column_count;
  if (affinity_row_from_sqlite(arguments, table->listed.columns, count, table->row) != SQLITE_OK)
    return error_no_memory(error);
  for (int i = 0; table->has_not_null && i < count; i++)
    if (table->not_null[i] && table->row[i].type == SQLITE_NULL)
      return table_refuse_null(table, i, error);
  return SQLITE_OK;
}

static int has_row(struct table *table, int64_t rowid, bool *exists, struct error *error) {
  struct row_place place;
  int status = column_table_find(table->rows, rowid, &place, error);
  *exists = place.part >= 0;
  return status;
}

/* As in SQLite: one above the highest, or at random once there is none above it. */
static int choose_rowid(struct table *table, int64_t *rowid, struct error *error) {
  bool taken;
  int status = column_table_last_rowid(table->rows, rowid, &taken, error);
  if (status != SQLITE_OK || *rowid < INT64_MAX) {
    *rowid += status == SQLITE_OK;
    return status;
  }
  for (int i = 0; i < RANDOM_ROWID_TRIES && taken && status == SQLITE_OK; i++) {
    sqlite3_randomness(sizeof *rowid, rowid);
    *rowid = (*rowid & INT64_MAX >> 1) + 1;
    status = has_row(table, *rowid, &taken, error);
  }
  return status == SQLITE_OK && taken
             ? error_set(error, SQLITE_FULL, "%s has no rowid left", table->listed.name)
             : status;
}

static int claim_rowid(struct table *table, int64_t rowid, struct error *error) {
  if (sqlite3_vtab_on_conflict(table->connection->db) == SQLITE_REPLACE)
    return column_table_delete(table->rows, rowid, error);
  bool taken;
  int status = has_row(table, rowid, &taken, error);
  if (status == SQLITE_OK && taken)
    return error_set(error, SQLITE_CONSTRAINT_ROWID, "UNIQUE constraint failed: %s.rowid",
                     table->listed.name);
  return status;
}

static int read_rowid(sqlite3_value *argument, int64_t *rowid, struct error *error) {
  struct value value;
  if (affinity_from_sqlite(argument, AFFINITY_INTEGER, &value) != SQLITE_OK)
    return error_no_memory(error);
  if (value.type != SQLITE_INTEGER)
    return error_set(error, SQLITE_MISMATCH, "datatype mismatch");
  *rowid = value.integer;
  return SQLITE_OK;
}

static int insert(struct table *table, sqlite3_value **arguments, int64_t *rowid,
                  struct error *error) {
  bool is_given = sqlite3_value_type(arguments[NEW_ROWID]) != SQLITE_NULL;
  int status =
      is_given ? read_rowid(arguments[NEW_ROWID], rowid, error) : choose_rowid(table, rowid, error);
  if (status == SQLITE_OK)
    status = read_row(table, arguments + FIRST_VALUE, error);
  if (status == SQLITE_OK && is_given)
    status = claim_rowid(table, *rowid, error);
  return status == SQLITE_OK ? column_table_insert(table->rows, *rowid, table->row, error) : status;
}

static int update(struct table *table, sqlite3_value **arguments, struct error *error) {
  int64_t old_rowid = sqlite3_value_int64(arguments[OLD_ROWID]), rowid = 0;
  bool exists; /* an earlier row of an UPDATE OR REPLACE may have displaced it */
  int status = has_row(table, old_rowid, &exists, error);
  if (status != SQLITE_OK || !exists)
    return status;
  status = read_rowid(arguments[NEW_ROWID], &rowid, error);
  if (status == SQLITE_OK)
    status = read_row(table, arguments + FIRST_VALUE, error);
  if (status == SQLITE_OK && rowid != old_rowid)
    status = claim_rowid(table, rowid, error);
  if (status == SQLITE_OK)
    status = column_table_delete(table->rows, old_rowid, error);
  return status == SQLITE_OK ? column_table_insert(table->rows, rowid, table->row, error) : status;
}

static int change(struct table *table, int count, sqlite3_value **arguments, int64_t *rowid,
                  struct error *error) {
  if (count == 1)
    return column_table_delete(table->rows, sqlite3_value_int64(arguments[OLD_ROWID]), error);
  if (sqlite3_value_type(arguments[OLD_ROWID]) == SQLITE_NULL)
    return insert(table, arguments, rowid, error);
  return update(table, arguments, error);
}

int table_update(sqlite3_vtab *base, int count, sqlite3_value **arguments, sqlite3_int64 *rowid) {
  struct table *table = (struct table *)base;
  struct error error;
  int64_t inserted = 0;
  struct offer *offer = table->connection->offer;
  int status = offer && offer->is_taken ? SQLITE_OK : table_begin_changing(table, &error);
  if (status == SQLITE_OK && offer && !offer->is_taken)
    status = table_take_offer(table, offer, &error);
  if (offer && offer->is_taken)
    inserted = ++offer->last_rowid;
  else if (status == SQLITE_OK)
    status = change(table, count, arguments, &inserted, &error);
  *rowid = inserted;
  return status == SQLITE_OK ? status : error_to_table(&error, base);
}
