#include "vtab/table_append.h"

#include "base/parallel.h"
#include "column/catalog.h"
#include "column/chunk_affinity.h"
#include "host/table_name.h"
#include "vtab/table.h"

#include <stdlib.h>

enum {
  LEAST_PARALLEL_ROWS = 4096
};

void table_append_begin(struct table *table, struct table_append *append) {
  *append = (struct table_append){.column_count = table->listed.column_count,
                                  .columns = table->listed.columns,
                                  .segment_rows = column_table_segment_rows(table->rows),
                                  .table = table};
  source_tables_hold(table->connection);
}

int table_append_open(struct connection *connection, const char *schema, const char *name,
                      struct table_append *append, struct error *error) {
  *append = (struct table_append){0};
  int status = find_schema(connection, &schema, name, error);
  if (status != SQLITE_OK)
    return status;
  struct table *table = table_of(catalog_find(connection, schema, name, 0));
  if (catalog_check(connection, error) != SQLITE_OK)
    return error->code;
  if (!table)
    return error_set(error, SIEVE_DECLINED, "%s is not a sieve table", name);
  table_append_begin(table, append);
  return table_join_transaction(table, error);
}

struct conversion {
  const struct table *table;
  struct chunk *chunks;
  bool *is_done; /* for each column */
};

static bool has_null(const struct chunk *chunk) {
  for (uint32_t row = 0; row < chunk->rows; row++)
    if (chunk_value(chunk, row).type == SQLITE_NULL)
      return true;
  return false;
}

static int convert_alone(void *context, int64_t column, int worker, struct error *error) {
  (void)worker;
  const struct conversion *conversion = context;
  const struct table *table = conversion->table;
  struct chunk *chunk = &conversion->chunks[column];
  if (table->not_null[column] && has_null(chunk))
    return table_refuse_null(table, (int)column, error);
  int status = chunk_apply_affinity(chunk, table->listed.columns[column].affinity, NULL, error);
  conversion->is_done[column] = status == SQLITE_OK;
  return status == SIEVE_DECLINED ? SQLITE_OK : status;
}

/* Only what needs SQLite's own conversions is left for the connection's thread. */
static int convert(const struct table *table, struct chunk *chunks, struct error *error) {
  int count = table->listed.column_count;
  struct conversion conversion = {table, chunks, calloc((size_t)count, sizeof(bool))};
  if (!conversion.is_done)
    return error_no_memory(error);
  int status = SQLITE_OK;
  if (chunks[0].rows >= LEAST_PARALLEL_ROWS)
    status = parallel_for(count, convert_alone, &conversion, error);
  else
    for (int i = 0; i < count && status == SQLITE_OK; i++)
      status = convert_alone(&conversion, i, 0, error);
  struct converter converter = {.connection = table->connection};
  for (int i = 0; i < count && status == SQLITE_OK; i++)
    if (!conversion.is_done[i])
      status =
          chunk_apply_affinity(&chunks[i], table->listed.columns[i].affinity, &converter, error);
  converter_close(&converter);
  free(conversion.is_done);
  return status;
}

static int add(struct table_append *append, const struct chunk *chunks, struct error *error) {
  struct table *table = append->table;
  int64_t last_rowid = 0;
  bool has_rows;
  int status = table_begin_changing(table, error);
  if (status == SQLITE_OK)
    status = column_table_last_rowid(table->rows, &last_rowid, &has_rows, error);
  if (status == SQLITE_OK && last_rowid == INT64_MAX)
    status = error_set(error, SQLITE_FULL, "%s has no rowids left above its highest",
                       table->listed.name);
  if (status == SQLITE_OK)
    status = column_table_append(table->rows, last_rowid + 1, chunks, &append->waiting, error);
  return status;
}

int table_append_ahead(struct table_append *append, struct chunk *chunks, struct error *error) {
  int status = convert(append->table, chunks, error);
  if (status == SQLITE_OK)
    status = add(append, chunks, error);
  if (status == SQLITE_OK)
    append->rows += chunks[0].rows;
  return status;
}

int table_append_chunks(struct table_append *append, struct chunk *chunks, struct error *error) {
  int status = chunks ? table_append_ahead(append, chunks, error) : SQLITE_OK;
  return status == SQLITE_OK && append->waiting.count > 0 ? add(append, NULL, error) : status;
}

int table_append_clear(struct table_append *append, struct error *error) {
  return column_table_clear(append->table->rows, error);
}

void table_append_close(struct table_append *append) {
  wave_free(&append->waiting);
  if (append->table)
    source_tables_release(append->table->connection);
  append->table = NULL;
}
