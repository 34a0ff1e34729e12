/* Reading through an index: the copy, less the rows in the log, plus the rows that it lacks. */
#include "index/index_state.h"

#include "host/nested.h"
#include "host/transaction.h"
#include "index/overlay.h"
#include "index/upkeep.h"
#include "table/table_scan.h"

#include <math.h>

enum {
  MOST_CHANGED_VALUES = 1 << 25, /* each takes about 8 bytes of memory */
  MANY_CHANGED_ROWS = 10000,
  OPENS_WORTH_A_COMPARISON = 8 /* which costs as much as several of SQLite's scans */
};

static bool next_row(struct index_work *work, sqlite3_stmt *statement) {
  return step_in_arena(work->index->connection, &work->arena, statement);
}

static const int64_t *rowids_of(const struct buffer *list) {
  return (const void *)list->bytes;
}

static size_t count_of(const struct buffer *list) {
  return list->length / sizeof(int64_t);
}

/* Moves *at along the list, for a caller that asks about ascending rowids. */
static bool is_listed(const struct buffer *list, size_t *at, int64_t rowid) {
  while (*at < count_of(list) && rowids_of(list)[*at] < rowid)
    ++*at;
  return *at < count_of(list) && rowids_of(list)[*at] == rowid;
}

sqlite3_stmt *index_prepare(struct index_work *work, const char *sql) {
  sqlite3_stmt *statement = prepare_in_arena(work->index->connection, &work->arena, sql);
  if (work->has_watermark)
    sqlite3_bind_int64(statement, 1, work->watermark);
  else
    sqlite3_bind_double(statement, 1, -INFINITY);
  return statement;
}

static const char *log_name(struct index_work *work) {
  const struct index_arguments *names = &work->index->arguments;
  return arena_printf(&work->arena, "\"%w\".\"%w_" INDEX_LOG "\"", names->schema, names->name);
}

/* The first value of a SELECT over the rows whose rowid meets the condition, or 0. */
static int64_t ask_table(struct index_work *work, const char *result, const char *condition) {
  const struct indexed_table *table = work->table;
  sqlite3_stmt *row = index_prepare(
      work, arena_printf(&work->arena, "SELECT %s FROM \"%w\".\"%w\" WHERE \"%w\" %s", result,
                         table->index->schema, table->name, table->rowid, condition));
  int64_t answer = next_row(work, row) ? sqlite3_column_int64(row, 0) : 0;
  sqlite3_reset(row);
  return answer;
}

static _Noreturn void too_many_changes(struct index_work *work) {
  const struct index_arguments *names = &work->index->arguments;
  arena_fail(&work->arena, SIEVE_DECLINED, "too many rows of %s have changed", names->table);
}

static void read_log(struct index_work *work, int64_t most) {
  sqlite3_stmt *row = index_prepare(
      work, arena_printf(&work->arena, "SELECT id FROM %s ORDER BY id", log_name(work)));
  while (next_row(work, row)) {
    if (sqlite3_column_type(row, 0) != SQLITE_INTEGER)
      arena_fail(&work->arena, SIEVE_DECLINED, "the authorizer hides its log");
    if ((int64_t)count_of(&work->logged) == most)
      too_many_changes(work);
    buffer_append(&work->logged, &(int64_t){sqlite3_column_int64(row, 0)}, sizeof(int64_t));
  }
  if (work->logged.failed)
    arena_fail(&work->arena, SQLITE_NOMEM, "out of memory");
}

static void kill_row(struct index_work *work, int part, uint32_t row) {
  if (overlay_kill(work->current, part, row) != SQLITE_OK)
    arena_fail(&work->arena, SQLITE_NOMEM, "out of memory");
}

static void kill_logged_rows(struct index_work *work) {
  for (size_t i = 0; i < count_of(&work->logged); i++) {
    struct row_place place;
    arena_check(&work->arena, column_table_find(work->index->copy, rowids_of(&work->logged)[i],
                                                &place, work->arena.error));
    if (place.part >= 0)
      kill_row(work, place.part, place.row);
  }
}

static void kill_all_rows(struct index_work *work) {
  for (int part = 0; part < work->current->part_count; part++)
    for (uint32_t row = 0; row < work->current->parts[part].rows; row++)
      kill_row(work, part, row);
  work->has_watermark = false;
}

/* Rowids ascend within a part, so its last live row has its highest. */
static void find_watermark(struct index_work *work, struct source *copy) {
  struct arena *arena = &work->arena;
  int64_t first_row = copy->rows;
  for (int number = copy->part_count - 1; number >= 0; number--) {
    const struct part *part = &work->current->parts[number];
    first_row -= part->rows;
    struct chunk_summary summary;
    arena_check(arena,
                copy->methods->summarize(copy, number, COLUMN_ROWID, &summary, arena->error));
    if (work->has_watermark && summary.high.integer <= work->watermark)
      continue;
    int64_t row = (int64_t)part->rows - 1;
    while (row >= 0 && part->dead && part->dead[row / 64] >> row % 64 & 1)
      row--;
    if (row < 0)
      continue;
    struct value rowid = summary.high;
    if (row < part->rows - 1)
      arena_check(arena, source_value(copy, first_row + row, COLUMN_ROWID, &rowid, arena->error));
    if (!work->has_watermark || rowid.integer > work->watermark)
      work->watermark = rowid.integer;
    work->has_watermark = true;
  }
}

void index_read_changes(struct index_work *work, int64_t most) {
  struct arena *arena = &work->arena;
  struct source *copy;
  arena_check(arena, column_table_source(work->index->copy, &copy, arena->error));
  work->current = overlay_create(copy);
  source_release(copy); /* the overlay holds it */
  if (!work->current)
    arena_fail(arena, SQLITE_NOMEM, "out of memory");
  read_log(work, most);
  kill_logged_rows(work);
  find_watermark(work, copy);
}

sqlite3_stmt *index_changed_rows(struct index_work *work) {
  struct arena *arena = &work->arena;
  const char *joined = arena_printf(arena, "%s AS log CROSS JOIN", log_name(work));
  return index_prepare(work,
                       arena_printf(arena,
                                    "%s ON t.\"%w\" = log.id WHERE log.id <= ?1 UNION ALL "
                                    "%s WHERE t.\"%w\" > ?1",
                                    indexed_table_select(work->table, joined), work->table->rowid,
                                    indexed_table_select(work->table, ""), work->table->rowid));
}

static bool values_agree(struct index_work *work, sqlite3_stmt *row, struct table_scan *scan) {
  for (int column = 0; column < work->index->table.column_count; column++) {
    struct value real, copied;
    if (value_from_column(row, column + 1, &real) != SQLITE_OK)
      arena_fail(&work->arena, SQLITE_NOMEM, "out of memory");
    arena_check(&work->arena, table_scan_value(scan, column, &copied, work->arena.error));
    if (value_compare_exactly(&real, &copied) != 0)
      return false;
  }
  return true;
}

static void close_scan(void *scan) {
  table_scan_close(scan);
}

/* Walks the table and the copy side by side, passing over the rows in the log. */
static bool rows_agree(struct index_work *work, int64_t *rowid) {
  struct arena *arena = &work->arena;
  sqlite3_stmt *row =
      index_prepare(work, arena_printf(arena, "%s WHERE t.\"%w\" <= ?1 ORDER BY 1",
                                       indexed_table_select(work->table, ""), work->table->rowid));
  struct table_scan *scan = ARENA_NEW(arena, struct table_scan);
  table_scan_open(scan, work->index->copy);
  arena_defer(arena, close_scan, scan);
  arena_check(arena, table_scan_start(scan, NULL, arena->error));
  size_t table_at = 0, copy_at = 0;
  bool agrees = true;
  for (bool more = true; more && agrees;) {
    while ((more = next_row(work, row)) &&
           is_listed(&work->logged, &table_at, *rowid = sqlite3_column_int64(row, 0)))
      continue;
    while (!scan->ended && is_listed(&work->logged, &copy_at, scan->rowid))
      arena_check(arena, table_scan_next(scan, arena->error));
    agrees =
        more ? !scan->ended && scan->rowid == *rowid && values_agree(work, row, scan) : scan->ended;
    if (!scan->ended && (!more || scan->rowid < *rowid))
      *rowid = scan->rowid;
    if (more && agrees)
      arena_check(arena, table_scan_next(scan, arena->error));
  }
  sqlite3_reset(row);
  return agrees;
}

bool index_compare(struct index_work *work, int64_t stamp, int64_t *rowid) {
  if (!work->has_watermark)
    return true; /* no row of the copy is used */
  bool agrees = rows_agree(work, rowid);
  struct verdict *verdict = &work->index->verdict;
  buffer_free(&verdict->skipped);
  if (agrees)
    buffer_append(&verdict->skipped, work->logged.bytes, work->logged.length);
  *verdict = (struct verdict){!verdict->skipped.failed, agrees, work->index->schema_version, stamp,
                              verdict->skipped};
  return agrees;
}

static bool verdict_holds(const struct index_work *work, int64_t stamp) {
  const struct verdict *verdict = &work->index->verdict;
  bool holds = verdict->known && verdict->stamp == stamp &&
               verdict->schema_version == work->index->schema_version;
  for (size_t i = 0, at = 0; holds && i < count_of(&verdict->skipped); i++)
    holds = is_listed(&work->logged, &at, rowids_of(&verdict->skipped)[i]);
  return holds;
}

bool index_is_trusted(struct index_work *work, int64_t stamp) {
  const struct index *index = work->index;
  bool tight = index->fit == FIT_TIGHT;
  if (verdict_holds(work, stamp) && (tight || !index->verdict.agrees))
    return index->verdict.agrees;
  return (tight && stamp == index->expected_stamp) || index_compare(work, stamp, &(int64_t){0});
}

int64_t index_read_stamp(struct index_work *work) {
  struct index *index = work->index;
  if (!index->read_stamp) {
    const char *sql =
        arena_printf(&work->arena, "SELECT max(rowid) FROM \"%w\".\"%w_" INDEX_STAMP "\"",
                     index->arguments.schema, index->arguments.name);
    int status = sqlite3_prepare_v3(index->connection->db, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                    &index->read_stamp, NULL);
    if (status != SQLITE_OK)
      arena_check(&work->arena, connection_error(index->connection, status, work->arena.error));
  }
  sqlite3_reset(index->read_stamp);
  return next_row(work, index->read_stamp) ? sqlite3_column_int64(index->read_stamp, 0) : 0;
}

enum index_fit index_schema_fit(struct index_work *work) {
  struct index *index = work->index;
  sqlite3_stmt *row = index_prepare(
      work, arena_printf(&work->arena, "PRAGMA \"%w\".schema_version", index->arguments.schema));
  int64_t version = next_row(work, row) ? sqlite3_column_int64(row, 0) : -1;
  sqlite3_reset(row);
  if (!index->knows_schema || !index->connected || version != index->schema_version) {
    index->fit = index_objects_fit(work->table, &index->expected_stamp);
    index->schema_version = version;
    index->knows_schema = true;
  }
  return index->fit;
}

static const char *describe(struct index_work *work, int64_t changed, bool stamped) {
  const char *name = work->index->arguments.name;
  struct arena *arena = &work->arena;
  const char *note = arena_printf(arena, "through the index %s", name);
  if (changed > 0)
    note = arena_printf(arena, "%s, with %lld changed %s", note, (long long)changed,
                        changed == 1 ? "row" : "rows");
  if (work->index->fit == FIT_LOOSE)
    return arena_printf(arena,
                        "%s; inserts may get past its triggers, so it is compared with the table "
                        "after each commit until sieve_optimize(%Q) is run",
                        note, name);
  if (!stamped)
    return arena_printf(arena,
                        "%s; the schema has changed, so each connection compares the index with "
                        "the table until sieve_optimize(%Q) is run",
                        note, name);
  if (changed >= MANY_CHANGED_ROWS || changed * 100 > work->current->rows)
    return arena_printf(arena, "%s; sieve_optimize(%Q) would pay", note, name);
  return note;
}

/* A table that is being written would be compared again and again, so after the first time this
 * waits until the same rows are asked for often, and for ever longer if that led to nothing. */
static bool comparing_pays(struct index *index) {
  unsigned opens = index->quiet_opens;
  bool is_due = opens >= OPENS_WORTH_A_COMPARISON && (opens & (opens - 1)) == 0;
  return index->connection->offload == OFFLOAD_ALWAYS ||
         (index->settled && (!index->was_compared || is_due));
}

static void limit_changes(struct index_work *work, int64_t most) {
  size_t below = 0;
  if (work->has_watermark)
    (void)is_listed(&work->logged, &below, work->watermark);
  if ((int64_t)below + ask_table(work, "count(*)", "> ?1") > most)
    too_many_changes(work);
}

static void make_source(struct index_work *work, int64_t stamp) {
  struct index *index = work->index;
  struct arena *arena = &work->arena;
  if (index_read_table(work))
    arena_fail(arena, SIEVE_DECLINED, "the columns of %s have changed", work->table->name);
  enum index_fit fit = index_schema_fit(work);
  if (fit == FIT_NONE)
    arena_fail(arena, SIEVE_DECLINED, "its triggers no longer fit %s", work->table->name);
  if (fit == FIT_LOOSE) {
    upkeep_forget(index->connection);
    if (!comparing_pays(index))
      arena_fail(arena, SIEVE_DECLINED, "inserts may have got past its triggers");
    index->was_compared = true;
  }
  int64_t most = MOST_CHANGED_VALUES / (index->table.column_count + 1);
  index_read_changes(work, most);
  limit_changes(work, most);
  if (!index_is_trusted(work, stamp)) {
    if (fit == FIT_TIGHT)
      arena_fail(arena, SIEVE_DECLINED, "its rows differ from those of %s", work->table->name);
    kill_all_rows(work); /* it has lost rows, so all are read from the table */
    limit_changes(work, most);
  }
  int64_t changed = (int64_t)count_of(&work->logged) - is_listed(&work->logged, &(size_t){0}, -1);
  int64_t copied = work->current->rows;
  arena_check(arena, overlay_add_rows(work->current, index_changed_rows(work), arena->error));
  if (work->current->rows - copied > changed)
    changed = work->current->rows - copied;
  if (!index->source || !overlay_equal(index->source, work->current)) {
    source_release(index->source);
    index->source = source_retain(work->current);
  }
  overlay_set_note(index->source, describe(work, changed, stamp == index->expected_stamp));
}

/* No number tells of uncommitted changes and their rollbacks, so those are read afresh. */
static void find_source(void *context) {
  struct index_work *work = context;
  struct index *index = work->index;
  sqlite3 *db = index->connection->db;
  bool was_settled = index->settled;
  unsigned earlier = index->data_version;
  index->settled = false;
  int64_t stamp = index_read_stamp(work);
  sqlite3_file_control(db, index->arguments.schema, SQLITE_FCNTL_DATA_VERSION,
                       &index->data_version);
  index->settled = sqlite3_txn_state(db, index->arguments.schema) != SQLITE_TXN_WRITE &&
                   !transaction_reads_uncommitted(index->connection);
  bool is_quiet = index->settled && index->data_version == earlier;
  index->quiet_opens = is_quiet ? index->quiet_opens + 1 : 0;
  if (!was_settled || !is_quiet || !index->source)
    make_source(work, stamp);
}

/* The table itself can still answer, whatever is wrong with its index. */
int index_open(struct source_table *table, struct source **source, struct error *error) {
  struct index *index = (struct index *)table;
  index->references++;
  int status = index_run(index, find_source, error), kind = status & 0xff;
  index->settled &= status == SQLITE_OK;
  if (status == SQLITE_OK)
    *source = source_retain(index->source);
  else if (status == SIEVE_DECLINED || kind == SQLITE_ERROR || kind == SQLITE_AUTH ||
           status == SQLITE_CORRUPT_VTAB)
    status = error_set(error, SIEVE_DECLINED,
                       "the index %s is not used: %s; sieve_optimize('%s') brings it up to date",
                       table->name, error->message, table->name);
  index_release(index);
  return status;
}
