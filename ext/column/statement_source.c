/* The source that holds a statement's rows, as decoded chunks. */
#include "column/source.h"

#include "base/buffer.h"

#include <stdlib.h>

enum {
  PART_ROWS = 1 << 16,
  PART_BYTES = 64 << 20
};

struct statement_source {
  struct source source;
  struct buffer parts;  /* of struct part */
  struct buffer chunks; /* of struct chunk: the first part's columns, then the second's... */
};

static const struct chunk *held(struct source *source, int part, int column) {
  const struct chunk *chunks = (void *)((struct statement_source *)source)->chunks.bytes;
  return &chunks[(size_t)part * source->column_count + column];
}

static int summarize(struct source *source, int part, int column, struct chunk_summary *summary,
                     struct error *error) {
  if (column == COLUMN_ROWID)
    return error_set(error, SIEVE_DECLINED, "the rows of a SELECT have no rowids");
  chunk_summarize(held(source, part, column), summary);
  return SQLITE_OK;
}

static void destroy(struct source *source) {
  struct statement_source *self = (struct statement_source *)source;
  struct chunk *chunks = (void *)self->chunks.bytes;
  for (size_t i = 0; i < self->chunks.length / sizeof *chunks; i++)
    chunk_free(&chunks[i]);
  buffer_free(&self->chunks);
  buffer_free(&self->parts);
  free(self);
}

static int finish_part(struct statement_source *self, struct chunk_builder **builders,
                       uint32_t rows) {
  for (int column = 0; column < self->source.column_count; column++) {
    struct chunk *chunk = (void *)buffer_extend(&self->chunks, sizeof *chunk);
    if (!chunk || chunk_builder_finish(builders[column], chunk) != SQLITE_OK)
      return SQLITE_NOMEM;
  }
  buffer_append(&self->parts, &(struct part){.rows = rows}, sizeof(struct part));
  self->source.parts = (void *)self->parts.bytes;
  self->source.part_count++;
  self->source.rows += rows;
  return self->parts.failed ? SQLITE_NOMEM : SQLITE_OK;
}

static int add_row(sqlite3_stmt *statement, struct chunk_builder **builders, int column_count,
                   size_t *bytes) {
  for (int column = 0; column < column_count; column++) {
    struct value value;
    if (value_from_column(statement, column, &value) != SQLITE_OK ||
        chunk_builder_add(builders[column], &value) != SQLITE_OK)
      return SQLITE_NOMEM;
    *bytes += value_has_bytes(&value) ? value.length : 0;
  }
  return SQLITE_OK;
}

static int read_rows(struct statement_source *self, sqlite3_stmt *statement,
                     struct chunk_builder **builders, struct error *error) {
  int status = SQLITE_ROW;
  while (status == SQLITE_ROW) {
    uint32_t rows = 0;
    size_t bytes = 0;
    for (; rows < PART_ROWS && bytes < PART_BYTES; rows++) {
      if ((status = sqlite3_step(statement)) != SQLITE_ROW)
        break;
      if (add_row(statement, builders, self->source.column_count, &bytes) != SQLITE_OK)
        return error_no_memory(error);
    }
    if (status != SQLITE_ROW && status != SQLITE_DONE)
      return connection_error(self->source.connection, status, error);
    if (rows > 0 && finish_part(self, builders, rows) != SQLITE_OK)
      return error_no_memory(error);
  }
  return SQLITE_OK;
}

int source_from_statement(struct connection *connection, sqlite3_stmt *statement,
                          struct source **source, struct error *error) {
  static const struct source_methods methods = {
      .summarize = summarize, .destroy = destroy, .held = held};
  struct statement_source *self = calloc(1, sizeof *self);
  if (!self)
    return error_no_memory(error);
  int count = sqlite3_column_count(statement);
  self->source = (struct source){.methods = &methods,
                                 .connection = connection,
                                 .references = 1,
                                 .column_count = count,
                                 .transient = true};
  struct chunk_builder **builders = calloc((size_t)count + 1, sizeof *builders);
  int made = 0;
  while (builders && made < count && (builders[made] = chunk_builder_create()))
    made++;
  int status = builders && made == count ? read_rows(self, statement, builders, error)
                                         : error_no_memory(error);
  while (made > 0)
    chunk_builder_free(builders[--made]);
  free((void *)builders);
  if (status != SQLITE_OK)
    destroy(&self->source);
  *source = status == SQLITE_OK ? &self->source : NULL;
  return status;
}
