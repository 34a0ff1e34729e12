#include "column/source.h"

#include "column/cache.h"
#include "column/source_state.h"
#include "host/deserialize.h"

#include <stdlib.h>

struct source *source_retain(struct source *source) {
  assert(source->references > 0);
  source->references++;
  return source;
}

static void state_free(struct source_state *state, int column_count) {
  if (!state)
    return;
  for (int column = COLUMN_ROWID; column < column_count; column++)
    cache_release(state->columns[column].recent);
  arena_clear(&state->arena);
  free(state->columns + COLUMN_ROWID);
  free(state->first_rows);
  free(state);
}

void source_release(void *pointer) {
  struct source *source = pointer;
  if (!source || --source->references > 0)
    return;
  state_free(source->state, source->column_count);
  source->methods->destroy(source);
}

void source_finish(struct source *source) {
  if (source && source->methods->finish)
    source->methods->finish(source);
}

int source_prepare(struct source *source, struct error *error) {
  if (source->state)
    return SQLITE_OK;
  struct source_state *state = calloc(1, sizeof *state);
  int64_t *first_rows = calloc((size_t)source->part_count + 1, sizeof *first_rows);
  struct column_state *columns = calloc((size_t)source->column_count + 1, sizeof *columns);
  if (!state || !first_rows || !columns) {
    free(state);
    free(first_rows);
    free(columns);
    return error_no_memory(error);
  }
  for (int part = 0; part < source->part_count; part++) {
    first_rows[part + 1] = first_rows[part] + source->parts[part].rows;
    state->identity =
        hash_extend(state->identity, &source->parts[part].identity, sizeof(struct hash));
  }
  assert(first_rows[source->part_count] == source->rows);
  static _Atomic int64_t transient_count;
  if (source->transient)
    state->identity = cache_key(state->identity, "transient", ++transient_count);
  state->first_rows = first_rows;
  state->columns = columns - COLUMN_ROWID;
  source->state = state;
  return SQLITE_OK;
}

int source_part_of_row(const struct source *source, int64_t row) {
  assert(row >= 0 && row <= source->rows);
  int low = 0, high = source->part_count - 1;
  while (low < high) {
    int middle = low + (high - low + 1) / 2;
    if (source->state->first_rows[middle] <= row)
      low = middle;
    else
      high = middle - 1;
  }
  return low;
}

int fetched_decode_packed(struct fetched *fetched, uint32_t rows, struct chunk *chunk,
                          struct error *error) {
  *chunk = (struct chunk){0};
  int status = fetched->decode(fetched, chunk, error);
  if (status == SQLITE_OK && chunk->rows != rows && rows != ANY_ROWS)
    status = error_set(error, SQLITE_CORRUPT_VTAB, "a column has %u values for %u rows",
                       chunk->rows, rows);
  if (status != SQLITE_OK)
    chunk_free(chunk);
  fetched->free(fetched);
  return status;
}

void fetched_free_plain(struct fetched *fetched) {
  free(fetched);
}

int fetched_decode(struct fetched *fetched, uint32_t rows, struct chunk *chunk,
                   struct error *error) {
  int status = fetched_decode_packed(fetched, rows, chunk, error);
  if (status != SQLITE_OK || chunk_unpack(chunk) == SQLITE_OK)
    return status;
  chunk_free(chunk);
  return error_no_memory(error);
}

const struct chunk *source_held_chunk(struct source *source, int part, int column) {
  return source->methods->held ? source->methods->held(source, part, column) : NULL;
}

static void cached_chunk_destroy(struct cache_item *item) {
  chunk_free(&((struct cached_chunk *)item)->chunk);
  free(item);
}

static struct hash chunk_key(const struct source *source, int part, int column) {
  return cache_key(source->parts[part].identity, "chunk", column);
}

struct cached_chunk *source_find_chunk(const struct source *source, int part, int column) {
  return source->transient ? NULL : cache_find(chunk_key(source, part, column));
}

struct cached_chunk *source_keep_chunk(const struct source *source, int part, int column,
                                       struct chunk *chunk) {
  struct cached_chunk *cached = malloc(sizeof *cached);
  if (!cached)
    return NULL;
  cached->chunk = *chunk;
  *chunk = (struct chunk){0};
  cached->item = (struct cache_item){.key = chunk_key(source, part, column),
                                     .bytes = sizeof *cached + chunk_memory(&cached->chunk),
                                     .destroy = cached_chunk_destroy};
  (source->transient ? cache_keep_private : cache_keep)(&cached->item);
  return cached;
}

int source_load_chunk(struct source *source, int part, int column, struct cached_chunk **result,
                      struct error *error) {
  if ((*result = source_find_chunk(source, part, column)))
    return SQLITE_OK;
  struct fetched *fetched;
  struct chunk chunk = {0};
  int status = source->methods->fetch(source, part, column, &fetched, error);
  if (status == SQLITE_OK)
    status = fetched_decode(fetched, source->parts[part].rows, &chunk, error);
  if (status == SQLITE_OK && !(*result = source_keep_chunk(source, part, column, &chunk)))
    status = error_no_memory(error);
  chunk_free(&chunk);
  return status;
}

int source_value(struct source *source, int64_t row, int column, struct value *value,
                 struct error *error) {
  assert(row >= 0 && row < source->rows && column < source->column_count);
  int status = source_prepare(source, error);
  if (status != SQLITE_OK)
    return status;
  struct column_state *state = &source->state->columns[column];
  const int64_t *first_rows = source->state->first_rows;
  int part = state->recent_part;
  if (row < first_rows[part] || row >= first_rows[part + 1]) {
    cache_release(state->recent);
    state->recent = NULL;
    part = state->recent_part = source_part_of_row(source, row);
  }
  const struct chunk *chunk = source_held_chunk(source, part, column);
  if (!chunk && !state->recent)
    status = source_load_chunk(source, part, column, &state->recent, error);
  if (chunk || state->recent)
    *value = chunk_value(chunk ? chunk : &state->recent->chunk, (uint32_t)(row - first_rows[part]));
  return status;
}

struct hash piece_identity(const struct source *source, struct piece piece) {
  struct hash part = source->transient ? cache_key(source->state->identity, "part", piece.part)
                                       : source->parts[piece.part].identity;
  return cache_key(part, "piece", (int64_t)((uint64_t)piece.first << 32 | piece.rows));
}

/* Tables come and go before SQLite prepares a held statement again for a new image, and these are
 * the only calls that Sieve gets then. */
void source_table_add(struct connection *connection, struct source_table *table) {
  deserialize_notice(connection);
  table->next = connection->tables;
  connection->tables = table;
  connection->tables_added++;
}

void source_tables_hold(struct connection *connection) {
  connection->table_holds++;
}

void source_tables_release(void *pointer) {
  struct connection *connection = pointer;
  if (--connection->table_holds > 0)
    return;
  for (struct source_table *table; (table = connection->tables_to_free);) {
    connection->tables_to_free = table->next_to_free;
    table->free(table);
  }
}

static void free_when_unused(struct source_table *table) {
  struct connection *connection = table->connection;
  if (table->keepers > 0)
    return;
  if (connection->table_holds == 0) {
    table->free(table);
    return;
  }
  table->next_to_free = connection->tables_to_free;
  connection->tables_to_free = table;
}

void source_table_free(struct connection *connection, struct source_table *table,
                       void (*free_table)(struct source_table *table)) {
  source_table_remove(connection, table);
  table->connection = connection;
  table->free = free_table;
  free_when_unused(table);
}

static void let_go(void *pointer) {
  struct source_table *table = pointer;
  table->keepers--;
  if (table->free)
    free_when_unused(table);
}

void source_table_keep(struct source_table *table, struct arena *arena) {
  table->keepers++;
  arena_defer(arena, let_go, table);
}

void source_table_remove(struct connection *connection, struct source_table *table) {
  for (struct source_table **link = &connection->tables; *link; link = &(*link)->next) {
    if (*link == table) {
      *link = table->next;
      connection->tables_removed++;
      break;
    }
  }
  deserialize_notice(connection);
}
