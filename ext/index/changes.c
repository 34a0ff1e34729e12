/* Finding the rows that have changed since the copy was made, or since the kept rows were read. */
#include "index/index_state.h"

#include "host/nested.h"
#include "index/overlay.h"

#include <math.h>

enum {
  LEAST_KEPT_ROWS = 1024, /* fewer are read again after each commit */
  MOST_KEPT_DEPTH = 512,
  MOST_LISTED_ROWIDS = 1 << 18,
  ROWID_DIGITS = 21
};

bool index_step(struct index_work *work, sqlite3_stmt *statement) {
  return step_in_arena(work->index->connection, &work->arena, statement);
}

sqlite3_stmt *index_prepare(struct index_work *work, const char *sql) {
  sqlite3_stmt *statement = prepare_in_arena(work->index->connection, &work->arena, sql);
  if (sqlite3_bind_parameter_count(statement) == 0)
    return statement;
  if (work->has_watermark)
    sqlite3_bind_int64(statement, 1, work->watermark);
  else
    sqlite3_bind_double(statement, 1, -INFINITY);
  return statement;
}

int64_t index_ask(struct index_work *work, const char *sql) {
  sqlite3_stmt *row = index_prepare(work, sql);
  int64_t answer = index_step(work, row) ? sqlite3_column_int64(row, 0) : 0;
  sqlite3_reset(row);
  return answer;
}

const char *index_table_name(struct index_work *work, const char *suffix) {
  const struct index_arguments *names = &work->index->arguments;
  return suffix ? arena_printf(&work->arena, "\"%w\".\"%w_%s\"", names->schema, names->name, suffix)
                : arena_printf(&work->arena, "\"%w\".\"%w\"", names->schema, names->table);
}

static _Noreturn void too_many_changes(struct index_work *work) {
  const struct index_arguments *names = &work->index->arguments;
  arena_fail(&work->arena, SIEVE_DECLINED, "too many rows of %s have changed", names->table);
}

static void append_integer(struct index_work *work, struct buffer *list, int64_t integer) {
  buffer_append(list, &integer, sizeof integer);
  if (list->failed)
    arena_fail(&work->arena, SQLITE_NOMEM, "out of memory");
}

void index_log_free(struct log *log) {
  buffer_free(&log->rowids);
  buffer_free(&log->versions);
}

int64_t index_count_log(struct index_work *work) {
  return index_ask(work, arena_printf(&work->arena, "SELECT count(*) FROM %s",
                                      index_table_name(work, INDEX_LOG)));
}

/* The log of an older Sieve has no versions, and fits loosely. */
void index_read_log(struct index_work *work, int64_t most) {
  sqlite3_stmt *row = index_prepare(work, arena_printf(&work->arena, "SELECT * FROM %s ORDER BY id",
                                                       index_table_name(work, INDEX_LOG)));
  while (index_step(work, row)) {
    int last = sqlite3_column_count(row) - 1;
    if (sqlite3_column_type(row, 0) != SQLITE_INTEGER ||
        sqlite3_column_type(row, last) != SQLITE_INTEGER)
      arena_fail(&work->arena, SIEVE_DECLINED, "the authorizer hides its log");
    if ((int64_t)count_of(&work->log.rowids) == most)
      too_many_changes(work);
    append_integer(work, &work->log.rowids, sqlite3_column_int64(row, 0));
    append_integer(work, &work->log.versions, sqlite3_column_int64(row, last));
  }
}

void index_drop_kept(struct index *index) {
  source_release(index->kept.rows);
  index_log_free(&index->kept.log);
  index->kept = (struct kept){0};
}

/* Lists the rowids that were logged after the rows were kept. False if those are of no use. */
static bool compare_logs(struct index_work *work) {
  const struct kept *kept = &work->index->kept;
  if (!kept->rows || kept->copy != work->copy || kept->epoch != work->stamp.epoch ||
      kept->schema_version != work->index->schema_version || kept->depth == MOST_KEPT_DEPTH)
    return false;
  const int64_t *rowids = rowids_of(&work->log.rowids), *versions = rowids_of(&work->log.versions);
  for (size_t i = 0, at = 0; i < count_of(&work->log.rowids); i++)
    if (!is_listed(&kept->log.rowids, &at, rowids[i]) ||
        rowids_of(&kept->log.versions)[at] != versions[i])
      append_integer(work, &work->outdated, rowids[i]);
  size_t room = (size_t)sqlite3_limit(work->index->connection->db, SQLITE_LIMIT_SQL_LENGTH, -1) / 2;
  return count_of(&work->outdated) <= MOST_LISTED_ROWIDS &&
         count_of(&work->outdated) * ROWID_DIGITS < room;
}

static void kill_row(struct index_work *work, int part, uint32_t row) {
  if (overlay_kill(work->current, part, row) != SQLITE_OK)
    arena_fail(&work->arena, SQLITE_NOMEM, "out of memory");
}

static void kill_in_copy(struct index_work *work, const struct buffer *list) {
  for (size_t i = 0; i < count_of(list); i++) {
    struct row_place place;
    arena_check(&work->arena, column_table_find(work->index->copy, rowids_of(list)[i], &place,
                                                work->arena.error));
    if (place.part >= 0)
      kill_row(work, place.part, place.row);
  }
}

static void kill_in_kept_part(struct index_work *work, int part) {
  const struct chunk *rowids = source_held_chunk(work->current, part, COLUMN_ROWID);
  uint32_t low = 0;
  for (size_t i = 0; i < count_of(&work->outdated) && low < rowids->rows; i++) {
    int64_t wanted = rowids_of(&work->outdated)[i];
    if (wanted < chunk_value(rowids, low).integer)
      continue;
    for (uint32_t high = rowids->rows; low < high;) {
      uint32_t middle = low + (high - low) / 2;
      if (chunk_value(rowids, middle).integer < wanted)
        low = middle + 1;
      else
        high = middle;
    }
    if (low < rowids->rows && chunk_value(rowids, low).integer == wanted)
      kill_row(work, part, low);
  }
}

void index_distrust_rows(struct index_work *work) {
  for (int part = 0; part < work->current->part_count; part++)
    for (uint32_t row = 0; row < work->current->parts[part].rows; row++)
      kill_row(work, part, row);
  work->has_watermark = false;
}

/* Rowids ascend within a part, so its last live row has its highest. `base` has the same parts as
 * work->current, which must not be read yet. */
static struct row_place find_watermark(struct index_work *work, struct source *base) {
  struct arena *arena = &work->arena;
  struct row_place highest = {.part = -1};
  int64_t first_row = base->rows;
  for (int number = base->part_count - 1; number >= 0; number--) {
    const struct part *part = &work->current->parts[number];
    first_row -= part->rows;
    struct chunk_summary summary;
    arena_check(arena,
                base->methods->summarize(base, number, COLUMN_ROWID, &summary, arena->error));
    if (work->has_watermark && summary.high.integer <= work->watermark)
      continue;
    int64_t row = (int64_t)part->rows - 1;
    while (row >= 0 && part->dead && part->dead[row / 64] >> row % 64 & 1)
      row--;
    if (row < 0)
      continue;
    struct value rowid = summary.high;
    if (row < part->rows - 1)
      arena_check(arena, source_value(base, first_row + row, COLUMN_ROWID, &rowid, arena->error));
    if (work->has_watermark && rowid.integer <= work->watermark)
      continue;
    highest = (struct row_place){number, (uint32_t)row};
    work->watermark = rowid.integer;
    work->has_watermark = true;
  }
  return highest;
}

/* The highest row that is still current has been in the table all along, so every insert below it
 * was logged. Unless it is the copy's, though, it may itself have been replaced by an append. */
void index_read_changes(struct index_work *work, int64_t most, bool may_use_kept) {
  struct arena *arena = &work->arena;
  struct index *index = work->index;
  index_read_log(work, most);
  struct source *copy;
  arena_check(arena, column_table_source(index->copy, &copy, arena->error));
  work->copy = copy;
  source_release(copy); /* the column table holds it */
  work->is_from_kept = may_use_kept && compare_logs(work);
  if (!work->is_from_kept)
    index_drop_kept(index);
  struct source *base = work->is_from_kept ? index->kept.rows : copy;
  if (!(work->current = overlay_create(base)))
    arena_fail(arena, SQLITE_NOMEM, "out of memory");
  kill_in_copy(work, work->is_from_kept ? &work->outdated : &work->log.rowids);
  for (int part = copy->part_count; part < base->part_count; part++)
    kill_in_kept_part(work, part);
  struct row_place highest = find_watermark(work, base);
  if (highest.part >= copy->part_count) {
    kill_row(work, highest.part, highest.row);
    work->has_watermark = !__builtin_sub_overflow(work->watermark, 1, &work->watermark);
  }
}

/* What can follow IN. */
static const char *changed_rowids(struct index_work *work) {
  if (!work->is_from_kept)
    return arena_printf(&work->arena, "SELECT id FROM %s", index_table_name(work, INDEX_LOG));
  sqlite3_str *list = arena_builder(&work->arena);
  for (size_t i = 0; i < count_of(&work->outdated); i++)
    sqlite3_str_appendf(list, "%s%lld", i > 0 ? "," : "", (long long)rowids_of(&work->outdated)[i]);
  return arena_text(&work->arena, list);
}

void index_add_changed_rows(struct index_work *work, int64_t most) {
  struct arena *arena = &work->arena;
  const char *select = indexed_table_select(work->table), *rowid = work->table->rowid;
  size_t below = 0;
  if (work->has_watermark)
    (void)is_listed(work->is_from_kept ? &work->outdated : &work->log.rowids, &below,
                    work->watermark);
  int64_t above = index_ask(work, arena_printf(arena, "SELECT count(*) FROM %s WHERE \"%w\" > ?1",
                                               index_table_name(work, NULL), rowid));
  if (work->current->rows - work->copy->rows + (int64_t)below + above > most) {
    index_drop_kept(work->index); /* many of them may be dead */
    too_many_changes(work);
  }
  const char *sql = arena_printf(arena,
                                 "%s WHERE t.\"%w\" IN (%s) AND +t.\"%w\" <= ?1 UNION ALL "
                                 "%s WHERE t.\"%w\" > ?1 ORDER BY 1",
                                 select, rowid, changed_rowids(work), rowid, select, rowid);
  arena_check(arena, overlay_add_rows(work->current, index_prepare(work, sql), arena->error));
}

void index_keep(struct index_work *work) {
  struct index *index = work->index;
  if (work->is_from_kept && !index->kept.rows)
    return; /* the schema was reloaded meanwhile */
  const struct source *base = work->is_from_kept ? index->kept.rows : work->copy;
  size_t outdated = count_of(work->is_from_kept ? &work->outdated : &work->log.rowids);
  if (work->current->rows - base->rows < LEAST_KEPT_ROWS && outdated < LEAST_KEPT_ROWS)
    return;
  overlay_settle(work->current);
  int depth = index->kept.depth + 1;
  index_drop_kept(index);
  index->kept =
      (struct kept){source_retain(work->current), work->copy, depth, work->log, work->stamp.epoch,
                    index->schema_version};
  work->log = (struct log){0};
}
