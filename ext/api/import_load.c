/* The part of import_target.h that moves one reader's rows into the table. */
#include "api/import_target.h"

#include "base/counters.h"

#include <stdlib.h>
#include <string.h>

struct load {
  struct target *target;
  const struct delivery *delivery;
  int count;            /* of the delivery's columns */
  int *places;          /* of each of them in the table */
  struct chunk *read;   /* one for each of them */
  struct chunk *placed; /* one for each column of the table */
  sqlite3_stmt *insert; /* unless it is a column table */
  int64_t rows;
};

static void match_columns(struct load *load) {
  struct target *target = load->target;
  const struct reader *reader = load->delivery->reader;
  for (int i = 0; i < load->count; i++) {
    const char *name = load->delivery->names[i];
    load->places[i] = target_column(target, name);
    if (load->places[i] < 0)
      arena_fail(target->arena, SQLITE_ERROR,
                 "%s has a column \"%s\" that the table \"%s\" lacks; columns match by name",
                 reader->name, name, target->name);
    const char *declared = target->columns[load->places[i]].declared;
    if (i < reader->column_count && reader->columns[i].affinity >= AFFINITY_NUMERIC &&
        is_date_type(declared))
      arena_fail(target->arena, SQLITE_ERROR,
                 "the %s column \"%s\" cannot hold the numbers of %s; " NUMBER_AMONG_DATES,
                 declared, name, reader->name);
  }
}

/* It names only the delivery's columns, so the others get their defaults. */
static int prepare_insert(struct load *load, struct error *error) {
  struct target *target = load->target;
  sqlite3_str *sql = arena_builder(target->arena);
  sqlite3_str_appendf(sql, "INSERT INTO %s(", target->quoted);
  for (int i = 0; i < load->count; i++)
    sqlite3_str_appendf(sql, "%s\"%w\"", i ? ", " : "", load->delivery->names[i]);
  for (int i = 0; i < load->count; i++)
    sqlite3_str_appendall(sql, i ? ", ?" : ") VALUES (?");
  sqlite3_str_appendall(sql, ")");
  int status = sqlite3_prepare_v2(target->connection->db, arena_text(target->arena, sql), -1,
                                  &load->insert, NULL);
  return status == SQLITE_OK ? status : connection_error(target->connection, status, error);
}

static int insert_rows(struct load *load, struct error *error) {
  for (uint32_t row = 0; row < load->read->rows; row++) {
    int status = SQLITE_OK;
    for (int i = 0; i < load->count && status == SQLITE_OK; i++) {
      struct value value = chunk_value(&load->read[i], row);
      status = value_bind(load->insert, i + 1, &value);
    }
    if (status == SQLITE_OK)
      status = sqlite3_step(load->insert);
    if (status != SQLITE_DONE) {
      connection_error(load->target->connection, status, error);
      return error_set(error, status, "row %lld of %s: %s", (long long)load->rows + row + 1,
                       load->delivery->reader->name, error->message);
    }
    sqlite3_reset(load->insert);
  }
  return SQLITE_OK;
}

static int append_chunks(struct load *load, struct error *error) {
  struct target *target = load->target;
  uint32_t rows = load->read->rows;
  for (int i = 0; i < load->count; i++) {
    load->placed[load->places[i]] = load->read[i];
    load->read[i] = (struct chunk){0};
  }
  for (int i = 0; i < target->column_count; i++)
    if (load->placed[i].rows == 0 &&
        chunk_repeat(value_null(), rows, &load->placed[i]) != SQLITE_OK)
      return error_no_memory(error);
  int status = table_append_ahead(&target->append, load->placed, error);
  if ((status & 0xff) == SQLITE_CONSTRAINT)
    error_set(error, status, "%s: %s", load->delivery->reader->name, error->message);
  return status;
}

static int write_set(struct load *load, struct error *error) {
  const struct delivery *delivery = load->delivery;
  struct chunk *constants = load->read + delivery->reader->column_count;
  uint32_t rows = load->read->rows;
  for (int i = 0; i < delivery->constant_count; i++)
    if (chunk_repeat(delivery->constants[i], rows, &constants[i]) != SQLITE_OK)
      return error_no_memory(error);
  double start = clock_seconds();
  int status = load->insert ? insert_rows(load, error) : append_chunks(load, error);
  load->target->write_seconds += clock_seconds() - start;
  load->target->rows += rows;
  load->rows += rows;
  return status;
}

static void free_sets(struct load *load) {
  for (int i = 0; i < load->count; i++)
    chunk_free(&load->read[i]);
  for (int i = 0; i < load->target->column_count; i++)
    chunk_free(&load->placed[i]);
}

void target_load(struct target *target, const struct delivery *delivery) {
  struct arena *arena = target->arena;
  struct reader *reader = delivery->reader;
  struct load load = {target, delivery, .count = reader->column_count + delivery->constant_count};
  load.places = arena_array(arena, load.count, sizeof *load.places);
  load.read = arena_array(arena, load.count, sizeof *load.read);
  load.placed = arena_array(arena, target->column_count, sizeof *load.placed);
  match_columns(&load);
  int status = target->append.column_count > 0 ? SQLITE_OK : prepare_insert(&load, arena->error);
  while (status == SQLITE_OK) {
    status = reader_next(reader, target->connection, load.read, arena->error);
    if (status != SQLITE_OK || load.read->rows == 0)
      break;
    status = write_set(&load, arena->error);
    free_sets(&load);
    double share = delivery->progress_before + delivery->progress_share * reader->progress;
    progress_show(target->progress, "importing", target->rows, reader->progress < 0 ? -1 : share);
  }
  if (status == SQLITE_OK && !load.insert)
    status = table_append_chunks(&target->append, NULL, arena->error);
  free_sets(&load);
  sqlite3_finalize(load.insert);
  read_costs_add(&target->costs, &reader->costs);
  arena_check(arena, status);
}
