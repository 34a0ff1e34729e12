/* Building an index, folding its log in, and checking it. */
#include "index/index.h"
#include "index/index_state.h"

#include "host/nested.h"

static void clear(struct index_work *work, const char *suffix) {
  const struct index_arguments *names = &work->index->arguments;
  execute_in_arena(work->index->connection, &work->arena,
                   arena_printf(&work->arena, "DELETE FROM \"%w\".\"%w_%s\"", names->schema,
                                names->name, suffix));
}

static void copy_rows(struct index_work *work, sqlite3_stmt *row) {
  struct index *index = work->index;
  struct arena *arena = &work->arena;
  int count = index->table.column_count;
  struct value *values = arena_array(arena, (size_t)count, sizeof *values);
  while (step_in_arena(index->connection, arena, row)) {
    for (int column = 0; column < count; column++)
      if (value_from_column(row, column + 1, &values[column]) != SQLITE_OK)
        arena_fail(arena, SQLITE_NOMEM, "out of memory");
    arena_check(arena, column_table_insert(index->copy, sqlite3_column_int64(row, 0), values,
                                           arena->error));
  }
}

/* The stamp is kept as an implicit rowid, which a dump loses just when it loses the table's. */
static void finish(struct index_work *work) {
  struct index *index = work->index;
  struct arena *arena = &work->arena;
  int64_t top;
  bool has_rows;
  arena_check(arena, column_table_last_rowid(index->copy, &top, &has_rows, arena->error));
  arena_check(arena, column_table_save(index->copy, arena->error));
  index_forget(index);
  if (index_schema_fit(work) != FIT_TIGHT)
    arena_fail(arena, SQLITE_ERROR, "its triggers could not be created");
  clear(work, INDEX_LOG);
  clear(work, INDEX_STAMP);
  execute_in_arena(index->connection, arena,
                   arena_printf(arena,
                                "INSERT INTO \"%w\".\"%w_" INDEX_STAMP "\"(rowid, " INDEX_TOP
                                ") VALUES (%lld, %lld)",
                                index->arguments.schema, index->arguments.name,
                                (long long)index->expected_stamp,
                                (long long)(has_rows ? top : INT64_MIN)));
}

static void copy_table(struct index_work *work) {
  copy_rows(work, index_prepare(work, arena_printf(&work->arena, "%s ORDER BY 1",
                                                   indexed_table_select(work->table, ""))));
  finish(work);
}

void index_build(void *context) {
  struct index_work *work = context;
  index_read_table(work);
  index_objects_create(work->table, false);
  arena_check(&work->arena, column_table_create(work->index->copy, work->arena.error));
  copy_table(work);
}

static void rebuild(void *context) {
  struct index_work *work = context;
  index_read_table(work);
  index_drop_sources(work);
  arena_check(&work->arena, column_table_clear(work->index->copy, work->arena.error));
  index_objects_create(work->table, true);
  copy_table(work);
}

/* Declines whenever rebuilding is needed, or quicker. Loose triggers are replaced before the rows
 * are compared, which takes the write lock: no other writer can then make that work vain. */
static void fold(void *context) {
  struct index_work *work = context;
  struct index *index = work->index;
  struct arena *arena = &work->arena;
  int64_t stamp = index_read_stamp(work);
  if (index_read_table(work) || index_schema_fit(work) == FIT_NONE)
    arena_fail(arena, SIEVE_DECLINED, "the table has changed");
  bool is_loose = index->fit == FIT_LOOSE;
  if (is_loose)
    index_objects_create(work->table, true);
  index_read_changes(work, INT64_MAX);
  int64_t count = (int64_t)(work->logged.length / sizeof(int64_t));
  if (!work->has_watermark || count > work->current->rows / 2 || !index_is_trusted(work, stamp))
    arena_fail(arena, SIEVE_DECLINED, "little of the copy is right");
  sqlite3_reset(index->read_stamp);
  index_drop_sources(work);
  const int64_t *logged = (const void *)work->logged.bytes;
  for (int64_t i = 0; i < count; i++)
    arena_check(arena, column_table_delete(index->copy, logged[i], arena->error));
  copy_rows(work, index_changed_rows(work));
  if (count > 0 || is_loose || stamp != index->expected_stamp ||
      !column_table_is_saved(index->copy))
    finish(work);
}

int index_optimize(struct source_table *table, struct error *error) {
  struct index *index = (struct index *)table;
  index->references++;
  int status = index_run(index, fold, error);
  if (status == SIEVE_DECLINED || status == SQLITE_ERROR || status == SQLITE_CORRUPT_VTAB)
    status = index_run(index, rebuild, error);
  if (status == SIEVE_DECLINED)
    status = error_set(error, SQLITE_ERROR, "the index %s cannot be rebuilt: %s; drop the index",
                       table->name, error->message);
  index_release(index);
  return status;
}

static void read_fit(void *context) {
  index_read_table(context);
  index_schema_fit(context);
}

bool index_is_loose(struct source_table *table) {
  if (table->open != index_open)
    return false;
  struct index *index = (struct index *)table;
  index->references++;
  bool is_loose =
      index_run(index, read_fit, &(struct error){0}) == SQLITE_OK && index->fit == FIT_LOOSE;
  index_release(index);
  return is_loose;
}

static void check(void *context) {
  struct index_work *work = context;
  struct index *index = work->index;
  struct arena *arena = &work->arena;
  int64_t stamp = index_read_stamp(work), rowid = 0;
  index_read_table(work);
  index_forget(index);
  if (index_schema_fit(work) == FIT_NONE)
    arena_fail(arena, SIEVE_DECLINED, "its triggers no longer fit %s", work->table->name);
  int status = column_table_check(index->copy, arena->error);
  if (status == SQLITE_CORRUPT_VTAB)
    index->verdict = (struct verdict){true, false, index->schema_version, .stamp = stamp};
  arena_check(arena, status);
  index_read_changes(work, INT64_MAX);
  if (!index_compare(work, stamp, &rowid))
    arena_fail(arena, SIEVE_DECLINED, "it differs from %s at rowid %lld", work->table->name,
               (long long)rowid);
}

int index_check(struct source_table *table, struct error *error) {
  struct index *index = (struct index *)table;
  index->references++;
  int status = index_run(index, check, error);
  if (status == SIEVE_DECLINED || status == SQLITE_ERROR || status == SQLITE_CORRUPT_VTAB)
    status = error_set(error, SQLITE_CORRUPT_VTAB,
                       "the index %s is wrong: %s; sieve_optimize('%s') on this connection "
                       "rebuilds it",
                       table->name, error->message, table->name);
  index_release(index);
  return status;
}
