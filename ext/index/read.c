/* Reading through an index: the copy, less the rows in the log, plus the rows that it lacks. */
#include "index/index_state.h"

#include "host/transaction.h"
#include "index/overlay.h"
#include "index/upkeep.h"

enum {
  MOST_CHANGED_VALUES = 1 << 25, /* each takes about 8 bytes of memory */
  MANY_CHANGED_ROWS = 10000,
  OPENS_WORTH_A_COMPARISON = 8 /* which costs as much as several of SQLite's scans */
};

static const char *describe(struct index_work *work) {
  const struct index *index = work->index;
  const char *title = index_title(index);
  struct arena *arena = &work->arena;
  const struct buffer *logged = &work->log.rowids;
  int64_t changed = (int64_t)count_of(logged) - is_listed(logged, &(size_t){0}, -1);
  if (work->current->rows - work->copy->rows > changed)
    changed = work->current->rows - work->copy->rows;
  const char *note = arena_printf(arena, "through the index %s", index->table.name);
  if (changed > 0)
    note = arena_printf(arena, "%s, with %lld changed %s", note, (long long)changed,
                        changed == 1 ? "row" : "rows");
  if (index_is_in_doubt(work))
    return arena_printf(arena,
                        "%s; writes may get past its triggers, so it is compared with the table "
                        "after each commit until sieve_optimize(%Q) is run",
                        note, title);
  if (work->stamp.value != index->expected_stamp)
    return arena_printf(arena,
                        "%s; the schema has changed, so each connection compares the index with "
                        "the table until the next write through Sieve, or sieve_optimize(%Q)",
                        note, title);
  if (changed >= MANY_CHANGED_ROWS || changed * 100 > work->current->rows)
    return arena_printf(arena, "%s; sieve_optimize(%Q) would pay", note, title);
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

/* The latest source has layouts, so it stays if it has the same rows. */
static void publish(struct index_work *work, const char *note) {
  struct index *index = work->index;
  if (!index->source || !overlay_equal(index->source, work->current)) {
    source_release(index->source);
    index->source = source_retain(work->current);
  }
  overlay_set_note(index->source, note);
}

static void read_whole_table(struct index_work *work) {
  struct index *index = work->index;
  struct arena *arena = &work->arena;
  index_drop_sources(work);
  work->current =
      overlay_create_empty(index->connection, index->table.serves, index->table.column_count);
  if (!work->current)
    arena_fail(arena, SQLITE_NOMEM, "out of memory");
  const char *sql = arena_printf(arena, "%s ORDER BY 1", indexed_table_select(work->table));
  arena_check(arena, overlay_add_rows(work->current, index_prepare(work, sql), arena->error));
  overlay_settle(work->current);
  publish(work, "through an index in memory");
}

/* If the copy has lost rows in a way that Sieve allows for, all are read from the table. */
static void read_rows(struct index_work *work, bool in_doubt) {
  struct index *index = work->index;
  int64_t most = MOST_CHANGED_VALUES / (index->table.column_count + 1);
  index_read_changes(work, most, !in_doubt);
  if (!work->is_from_kept && !index_is_trusted(work)) {
    upkeep_forget(index->connection);
    if (!in_doubt && !index->may_miss_deletes)
      arena_fail(&work->arena, SIEVE_DECLINED, "its rows differ from those of %s",
                 work->table->name);
    index_distrust_rows(work);
  }
  index_add_changed_rows(work, most);
}

static void make_source(struct index_work *work) {
  struct index *index = work->index;
  struct arena *arena = &work->arena;
  bool has_other_columns = index_read_table(work);
  if (!has_other_columns && index->table.is_in_memory) {
    read_whole_table(work);
    return;
  }
  enum index_fit fit = has_other_columns ? FIT_NONE : index_schema_fit(work);
  if (fit != FIT_TIGHT || work->stamp.value != index->expected_stamp)
    upkeep_forget(index->connection);
  if (fit == FIT_NONE)
    arena_fail(arena, SIEVE_DECLINED,
               has_other_columns ? "the columns of %s have changed"
                                 : "its triggers or its columns no longer fit %s",
               work->table->name);
  bool in_doubt = index_is_in_doubt(work);
  if (in_doubt && !comparing_pays(index))
    arena_fail(arena, SIEVE_DECLINED, "writes may have got past its triggers");
  index->was_compared |= in_doubt;
  read_rows(work, in_doubt);
  if (!index_count_agrees(work, work->current)) {
    index_condemn(work);
    index_drop_sources(work);
    index_log_free(&work->log);
    work->has_watermark = false;
    read_rows(work, in_doubt);
  }
  const char *note = describe(work);
  if (index->settled && !in_doubt && !index_is_condemned(work))
    index_keep(work);
  publish(work, note);
}

/* No number tells of uncommitted changes and their rollbacks, so those are read afresh. */
static bool sees_only_commits(const struct index *index) {
  return sqlite3_txn_state(index->connection->db, index->arguments.schema) != SQLITE_TXN_WRITE &&
         !transaction_reads_uncommitted(index->connection);
}

static unsigned data_version(const struct index *index) {
  unsigned version = 0;
  sqlite3_file_control(index->connection->db, index->arguments.schema, SQLITE_FCNTL_DATA_VERSION,
                       &version);
  return version;
}

bool index_source_stands(struct index_work *work) {
  const struct index *index = work->index;
  index_read_stamp(work);
  return index->settled && index->source && data_version(index) == index->data_version &&
         sees_only_commits(index);
}

static void find_source(void *context) {
  struct index_work *work = context;
  struct index *index = work->index;
  if (index_source_stands(work))
    return;
  unsigned earlier = index->data_version;
  index->data_version = data_version(index);
  index->settled = sees_only_commits(index);
  index->quiet_opens =
      index->settled && index->data_version == earlier ? index->quiet_opens + 1 : 0;
  make_source(work);
}

/* The table itself can still answer, whatever is wrong with its index. */
int index_open(struct source_table *table, struct source **source, struct error *error) {
  struct index *index = (struct index *)table;
  index->references++;
  int status = index_run(index, find_source, NULL, error);
  index->settled &= status == SQLITE_OK;
  if (status == SQLITE_OK)
    *source = source_retain(index->source);
  else
    status = index_decline(index, status, error);
  index_release(index);
  return status;
}

int index_decline(const struct index *index, int status, struct error *error) {
  int kind = status & 0xff;
  if (status != SIEVE_DECLINED && kind != SQLITE_ERROR && kind != SQLITE_AUTH &&
      status != SQLITE_CORRUPT_VTAB)
    return status;
  return error_set(error, SIEVE_DECLINED,
                   "the index %s is not used: %s; sieve_optimize('%s') brings it up to date",
                   index->table.name, error->message, index_title(index));
}
