/* Whether an index's copy and log can be believed. */
#include "index/index_state.h"

#include "host/nested.h"
#include "table/table_scan.h"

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
                                       indexed_table_select(work->table), work->table->rowid));
  struct table_scan *scan = ARENA_NEW(arena, struct table_scan);
  table_scan_open(scan, work->index->copy);
  arena_defer(arena, close_scan, scan);
  arena_check(arena, table_scan_start(scan, NULL, arena->error));
  size_t table_at = 0, copy_at = 0;
  bool agrees = true;
  for (bool more = true; more && agrees;) {
    while ((more = index_step(work, row)) &&
           is_listed(&work->log.rowids, &table_at, *rowid = sqlite3_column_int64(row, 0)))
      continue;
    while (!scan->ended && is_listed(&work->log.rowids, &copy_at, scan->rowid))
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

static void pass_verdict(struct index_work *work, bool agrees) {
  struct verdict *verdict = &work->index->verdict;
  buffer_free(&verdict->skipped);
  if (agrees)
    buffer_append(&verdict->skipped, work->log.rowids.bytes, work->log.rowids.length);
  *verdict = (struct verdict){!verdict->skipped.failed,    agrees,
                              work->index->schema_version, work->stamp.value,
                              work->stamp.epoch,           verdict->skipped};
}

bool index_compare(struct index_work *work, int64_t *rowid) {
  if (!work->has_watermark)
    return true; /* no row of the copy is used */
  bool agrees = rows_agree(work, rowid);
  pass_verdict(work, agrees);
  return agrees;
}

void index_condemn(struct index_work *work) {
  pass_verdict(work, false);
  index_drop_kept(work->index);
}

static bool verdict_holds(const struct index_work *work) {
  const struct verdict *verdict = &work->index->verdict;
  bool holds = verdict->known && verdict->stamp == work->stamp.value &&
               verdict->schema_version == work->index->schema_version;
  for (size_t i = 0, at = 0; holds && i < count_of(&verdict->skipped); i++)
    holds = is_listed(&work->log.rowids, &at, rowids_of(&verdict->skipped)[i]);
  return holds;
}

static bool was_condemned(const struct index_work *work) {
  return !work->index->verdict.agrees && verdict_holds(work);
}

/* In a new epoch, another connection may have rebuilt it. */
bool index_is_condemned(const struct index_work *work) {
  return was_condemned(work) && work->index->verdict.epoch == work->stamp.epoch;
}

bool index_is_in_doubt(const struct index_work *work) {
  return work->index->fit == FIT_LOOSE || work->stamp.doubted || work->index->met_temp_trigger;
}

bool index_is_trusted(struct index_work *work) {
  const struct index *index = work->index;
  if (index_is_condemned(work))
    return false;
  if (!index_is_in_doubt(work) && !was_condemned(work) &&
      (work->stamp.value == index->expected_stamp || verdict_holds(work)))
    return true;
  return index_compare(work, &(int64_t){0});
}

/* The source then has every row of the table, so equal counts leave no room for another. */
bool index_count_agrees(struct index_work *work, const struct source *source) {
  if (!work->index->may_miss_deletes)
    return true;
  int64_t alive = source->rows;
  for (const struct part *part = source->parts; part < source->parts + source->part_count; part++)
    for (uint32_t word = 0; part->dead && word * 64 < part->rows; word++)
      alive -= __builtin_popcountll(part->dead[word]);
  return alive == index_ask(work, arena_printf(&work->arena, "SELECT count(*) FROM %s",
                                               index_table_name(work, NULL)));
}

/* Its one row comes even from an empty table. An index in memory has only its table to read. */
static void prepare_stamp(struct index_work *work) {
  struct index *index = work->index;
  const char *sql =
      index->table.is_in_memory
          ? arena_printf(&work->arena, "SELECT count(*) FROM (SELECT 1 FROM %s LIMIT 1)",
                         index_table_name(work, NULL))
          : arena_printf(&work->arena, "SELECT max(rowid), * FROM %s",
                         index_table_name(work, INDEX_STAMP));
  int status = sqlite3_prepare_v3(index->connection->db, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                  &index->read_stamp, NULL);
  if (status != SQLITE_OK)
    arena_check(&work->arena, connection_error(index->connection, status, work->arena.error));
}

/* SQLite disconnects a handle when its database is detached or replaced, or when a change to the
 * schema is rolled back, after which versions repeat. An unnamed index sees only that its statement
 * was prepared again. */
static void notice_other_schema(struct index *index) {
  int preparations = sqlite3_stmt_status(index->read_stamp, SQLITE_STMTSTATUS_REPREPARE, false);
  if (index->table.is_unnamed && preparations != index->preparations)
    index_forget(index);
  index->preparations = preparations;
}

void index_read_stamp(struct index_work *work) {
  struct index *index = work->index;
  if (!index->read_stamp)
    prepare_stamp(work);
  sqlite3_stmt *row = index->read_stamp;
  sqlite3_reset(row);
  int64_t values[4] = {0}; /* the stamp of an older Sieve has fewer */
  int count = index_step(work, row) ? sqlite3_column_count(row) : 0;
  for (int i = 0; i < count && i < COUNT_OF(values); i++)
    values[i] = sqlite3_column_int64(row, i);
  work->stamp = (struct stamp){values[0], values[1], values[2], values[3] != 0};
  work->stamp.doubted |= count > 3 && sqlite3_column_type(row, 0) != SQLITE_NULL &&
                         sqlite3_column_type(row, 3) == SQLITE_NULL; /* hidden by an authorizer */
  notice_other_schema(index);
}

enum index_fit index_schema_fit(struct index_work *work) {
  struct index *index = work->index;
  int64_t version = index_ask(
      work, arena_printf(&work->arena, "PRAGMA \"%w\".schema_version", index->arguments.schema));
  if (!index->knows_schema || !index->connected || version != index->schema_version) {
    index->knows_schema = false;
    index->fit = index_objects_fit(work->table, &index->expected_stamp);
    index->may_miss_deletes = index_may_miss_deletes(work->table);
    index->schema_version = version;
    index->knows_schema = true;
  }
  index->met_temp_trigger |=
      index_meets_temp_trigger(index->connection, &work->arena, index->arguments.table);
  return index->fit;
}
