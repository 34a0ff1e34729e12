/* Building an index, folding its log in, renewing its objects, and checking it. */
#include "index/index_state.h"

#include "host/nested.h"

enum {
  LEAST_FOLDED_ROWS = 2048, /* a step waits for so many changes, which make a segment */
  STEP_VALUES = 1 << 16,    /* and copies about so many values at most */
  RENEWAL_VALUES = 1 << 21  /* or, as the first after the copy was emptied, so many */
};

static void execute(struct index_work *work, const char *sql) {
  sqlite3_stmt *statement = index_prepare(work, sql);
  while (index_step(work, statement))
    continue;
}

static void delete_from(struct index_work *work, const char *suffix, const char *clause) {
  execute(work,
          arena_printf(&work->arena, "DELETE FROM %s %s", index_table_name(work, suffix), clause));
}

/* Returns how many it copied. */
static int64_t copy_rows(struct index_work *work, const char *condition, int64_t most) {
  struct index *index = work->index;
  struct arena *arena = &work->arena;
  sqlite3_stmt *row =
      index_prepare(work, arena_printf(arena, "%s WHERE t.\"%w\" %s ORDER BY 1 LIMIT %lld",
                                       indexed_table_select(work->table), work->table->rowid,
                                       condition, (long long)most));
  int count = index->table.column_count;
  struct value *values = arena_array(arena, (size_t)count, sizeof *values);
  int64_t copied = 0;
  for (; index_step(work, row); copied++) {
    for (int column = 0; column < count; column++)
      if (value_from_column(row, column + 1, &values[column]) != SQLITE_OK)
        arena_fail(arena, SQLITE_NOMEM, "out of memory");
    arena_check(arena, column_table_insert(index->copy, sqlite3_column_int64(row, 0), values,
                                           arena->error));
  }
  return copied;
}

static void find_top(struct index_work *work) {
  arena_check(&work->arena, column_table_last_rowid(work->index->copy, &work->watermark,
                                                    &work->has_watermark, work->arena.error));
}

static void delete_row(struct index_work *work, int64_t rowid) {
  arena_check(&work->arena, column_table_delete(work->index->copy, rowid, work->arena.error));
}

/* Deletes the copy's highest rows while they are in the log, so that its top is the watermark. */
static int64_t trim_top(struct index_work *work, int64_t most) {
  sqlite3_stmt *logged =
      index_prepare(work, arena_printf(&work->arena, "SELECT 1 FROM %s WHERE id = ?1",
                                       index_table_name(work, INDEX_LOG)));
  int64_t count = 0;
  for (find_top(work); work->has_watermark && count < most; find_top(work), count++) {
    sqlite3_bind_int64(logged, 1, work->watermark);
    bool is_logged = index_step(work, logged);
    sqlite3_reset(logged);
    if (!is_logged)
      break;
    delete_row(work, work->watermark);
  }
  return count;
}

static int64_t fold_logged_rows(struct index_work *work, int64_t most) {
  struct arena *arena = &work->arena;
  const char *rowids =
      arena_printf(arena, "SELECT id FROM %s WHERE id <= ?1 ORDER BY id LIMIT %lld",
                   index_table_name(work, INDEX_LOG), (long long)most);
  int64_t count = 0, last = 0;
  for (sqlite3_stmt *row = index_prepare(work, rowids); index_step(work, row); count++) {
    if (sqlite3_column_type(row, 0) != SQLITE_INTEGER)
      arena_fail(arena, SQLITE_AUTH, "the authorizer hides its log");
    delete_row(work, last = sqlite3_column_int64(row, 0));
  }
  if (count == 0)
    return 0;
  copy_rows(work, arena_printf(arena, "IN (%s)", rowids), most);
  delete_from(work, INDEX_LOG, arena_printf(arena, "WHERE id <= %lld", (long long)last));
  return count;
}

/* The stamp is kept as an implicit rowid, which a dump loses just when it loses the table's. */
static void write_stamp(struct index_work *work) {
  find_top(work);
  sqlite3_randomness(sizeof work->stamp.epoch, &work->stamp.epoch);
  delete_from(work, INDEX_STAMP, "");
  execute(work, arena_printf(&work->arena,
                             "INSERT INTO %s(rowid, " INDEX_TOP ", epoch, doubted) "
                             "VALUES (%lld, %lld, %lld, %d)",
                             index_table_name(work, INDEX_STAMP), (long long)work->stamp.value,
                             (long long)(work->has_watermark ? work->watermark : INT64_MIN),
                             (long long)work->stamp.epoch,
                             work->stamp.doubted || work->index->met_temp_trigger));
}

/* Brings up to `most` changes into the copy, and writes the stamp. True if that was all. */
static bool fold(struct index_work *work, int64_t most) {
  struct index *index = work->index;
  struct arena *arena = &work->arena;
  sqlite3_reset(index->read_stamp);
  index_drop_sources(work);
  arena_check(arena, column_table_refresh(index->copy, arena->error));
  int64_t left = most - trim_top(work, most);
  left -= fold_logged_rows(work, left);
  if (left > 0) {
    left -= copy_rows(work, "> ?1", left);
    find_top(work);
    delete_from(work, INDEX_LOG, left > 0 ? "" : "WHERE id <= ?1");
  }
  arena_check(arena, most < INT64_MAX ? column_table_save_briefly(index->copy, arena->error)
                                      : column_table_save(index->copy, arena->error));
  write_stamp(work);
  index_forget(index);
  return left > 0;
}

static void make_objects(struct index_work *work, bool mend) {
  sqlite3_reset(work->index->read_stamp);
  index_objects_create(work->table, mend);
  index_forget(work->index);
  if (index_schema_fit(work) != FIT_TIGHT)
    arena_fail(&work->arena, SQLITE_ERROR, "its triggers could not be created");
  work->stamp.value = work->index->expected_stamp;
}

void index_build(void *context) {
  struct index_work *work = context;
  index_read_table(work);
  make_objects(work, false);
  arena_check(&work->arena, column_table_create(work->index->copy, work->arena.error));
  fold(work, INT64_MAX);
}

/* An empty copy is right: all rows lie above its watermark. */
static void start_afresh(struct index_work *work) {
  sqlite3_reset(work->index->read_stamp);
  index_drop_sources(work);
  make_objects(work, true);
  arena_check(&work->arena, column_table_clear(work->index->copy, work->arena.error));
  delete_from(work, INDEX_LOG, "");
}

/* The log may be replaced too, so its entries are carried over. No stamp vouches for the copy. */
static void tighten(struct index_work *work) {
  struct arena *arena = &work->arena;
  index_read_log(work, INT64_MAX);
  make_objects(work, true);
  sqlite3_stmt *insert =
      index_prepare(work, arena_printf(arena, "INSERT OR IGNORE INTO %s(id) VALUES (?1)",
                                       index_table_name(work, INDEX_LOG)));
  for (size_t i = 0; i < count_of(&work->log.rowids); i++) {
    sqlite3_bind_int64(insert, 1, rowids_of(&work->log.rowids)[i]);
    (void)index_step(work, insert);
    sqlite3_reset(insert);
  }
  index_log_free(&work->log);
  arena_check(arena, column_table_refresh(work->index->copy, arena->error));
  work->stamp.value = 0;
  write_stamp(work);
  work->has_watermark = false;
}

static enum index_fit read_state(struct index_work *work) {
  index_read_stamp(work);
  return index_read_table(work) ? FIT_NONE : index_schema_fit(work);
}

/* Its caller knows that no connection has a TEMP trigger now, unless this one has. */
static void lay_doubt_aside(struct index_work *work) {
  struct index *index = work->index;
  work->stamp.doubted = false;
  index->met_temp_trigger =
      index_meets_temp_trigger(index->connection, &work->arena, index->arguments.table);
}

static void rebuild(void *context) {
  struct index_work *work = context;
  index_read_table(work);
  lay_doubt_aside(work);
  start_afresh(work);
  fold(work, INT64_MAX);
}

/* Declines whenever rebuilding is needed, or quicker. */
static void fold_all(void *context) {
  struct index_work *work = context;
  struct index *index = work->index;
  struct arena *arena = &work->arena;
  enum index_fit fit = read_state(work);
  if (fit == FIT_NONE)
    arena_fail(arena, SIEVE_DECLINED, "the table has changed");
  if (fit == FIT_LOOSE)
    tighten(work);
  index_read_changes(work, INT64_MAX, false);
  int64_t count = (int64_t)count_of(&work->log.rowids);
  if (!work->has_watermark || count > work->current->rows / 2 || !index_is_trusted(work))
    arena_fail(arena, SIEVE_DECLINED, "little of the copy is right");
  bool has_work = count > 0 || index_is_in_doubt(work) ||
                  work->stamp.value != index->expected_stamp ||
                  index_ask(work, arena_printf(arena, "SELECT 1 FROM %s WHERE \"%w\" > ?1",
                                               index_table_name(work, NULL), work->table->rowid));
  lay_doubt_aside(work);
  work->stamp.value = index->expected_stamp;
  if (has_work)
    fold(work, INT64_MAX);
  index_drop_sources(work);
  arena_check(arena, column_table_source(index->copy, &work->current, arena->error));
  if (!index_count_agrees(work, work->current))
    arena_fail(arena, SIEVE_DECLINED, "it has rows that were deleted");
}

bool index_is_at_fault(int status) {
  return status == SIEVE_DECLINED || status == SQLITE_ERROR || status == SQLITE_CORRUPT_VTAB;
}

int index_optimize(struct source_table *table, struct error *error) {
  struct index *index = index_of(table);
  if (table->is_in_memory)
    return SQLITE_OK;
  index->references++;
  int status = index_run(index, fold_all, NULL, error);
  if (index_is_at_fault(status))
    status = index_run(index, rebuild, NULL, error);
  if (status == SIEVE_DECLINED)
    status = error_set(error, SQLITE_ERROR, "the index %s cannot be rebuilt: %s; drop the index",
                       table->name, error->message);
  index_release(index);
  return status;
}

static int64_t rows_for(const struct index *index, int64_t values) {
  int64_t rows = values / (index->table.column_count + 1);
  return rows > LEAST_FOLDED_ROWS ? rows : LEAST_FOLDED_ROWS;
}

static bool has_many_changes(struct index_work *work) {
  work->has_watermark = true;
  work->watermark = work->stamp.top;
  return index_ask(work,
                   arena_printf(&work->arena,
                                "SELECT count(*) FROM (SELECT 1 FROM %s WHERE id <= ?1 UNION ALL "
                                "SELECT 1 FROM %s WHERE \"%w\" > ?1 LIMIT %d)",
                                index_table_name(work, INDEX_LOG), index_table_name(work, NULL),
                                work->table->rowid, LEAST_FOLDED_ROWS)) == LEAST_FOLDED_ROWS;
}

/* Other writers must not wait long for the lock that the application's transaction holds. */
static bool may_compare(struct index_work *work) {
  struct index *index = work->index;
  arena_check(&work->arena, column_table_refresh(index->copy, work->arena.error));
  return sqlite3_txn_state(index->connection->db, index->arguments.schema) != SQLITE_TXN_WRITE ||
         column_table_known_rows(index->copy) <= rows_for(index, RENEWAL_VALUES);
}

/* Declines if the copy must start afresh. One that is doubted stays so, and needs no comparing. */
static void step_on(void *context) {
  struct index_work *work = context;
  struct index *index = work->index;
  enum step *step = work->context;
  enum index_fit fit = read_state(work);
  if (fit == FIT_NONE || index_is_condemned(work))
    arena_fail(&work->arena, SIEVE_DECLINED, "the copy is of no use");
  if (fit == FIT_LOOSE) {
    tighten(work);
    *step = STEP_AT_ONCE;
    return;
  }
  if (work->stamp.value != index->expected_stamp && !index_is_in_doubt(work) && may_compare(work)) {
    index_read_changes(work, INT64_MAX, false);
    if (!index_is_trusted(work))
      arena_fail(&work->arena, SIEVE_DECLINED, "the copy is wrong");
    work->stamp.value = index->expected_stamp;
  } else if (!has_many_changes(work)) {
    return;
  }
  *step = fold(work, rows_for(index, STEP_VALUES)) ? STEP_DONE : STEP_SOON;
}

static void read_doubt(void *context) {
  index_read_stamp(context);
}

static void step_afresh(void *context) {
  struct index_work *work = context;
  int status = arena_run(&work->arena, read_doubt, work, work->arena.error);
  arena_check(&work->arena, status == SQLITE_ERROR ? SQLITE_OK : status); /* it may have no stamp */
  index_read_table(work);
  start_afresh(work);
  bool is_done = fold(work, rows_for(work->index, RENEWAL_VALUES));
  *(enum step *)work->context = is_done ? STEP_DONE : STEP_SOON;
}

int index_take_step(struct index *index, enum step *step, struct error *error) {
  *step = STEP_DONE;
  if (index->table.is_in_memory)
    return SQLITE_OK;
  index->references++;
  int status = index_run(index, step_on, step, error);
  if (index_is_at_fault(status))
    status = index_run(index, step_afresh, step, error);
  index_release(index);
  return status;
}

/* Leaves the rest for later steps. False if they fitted already. */
static bool refit(struct index_work *work) {
  enum index_fit fit = index_read_table(work) ? FIT_NONE : index_schema_fit(work);
  if (fit == FIT_NONE) {
    start_afresh(work);
    fold(work, 0);
  } else if (fit == FIT_LOOSE) {
    tighten(work);
  }
  return fit != FIT_TIGHT;
}

static void refit_triggers(void *context) {
  index_read_stamp(context);
  refit(context);
}

static void raise_doubt(void *context) {
  struct index_work *work = context;
  index_read_stamp(work);
  if (work->stamp.doubted)
    return;
  work->stamp.doubted = true;
  if (refit(work))
    return;
  sqlite3_reset(work->index->read_stamp);
  arena_check(&work->arena, column_table_refresh(work->index->copy, work->arena.error));
  write_stamp(work);
}

static int run_if_stored(struct index *index, void (*work)(void *), struct error *error) {
  index->references++;
  int status = index->table.is_in_memory ? SQLITE_OK : index_run(index, work, NULL, error);
  index_release(index);
  return status;
}

int index_refit(struct index *index, enum step *step, struct error *error) {
  *step = STEP_SOON;
  return run_if_stored(index, refit_triggers, error);
}

int index_raise_doubt(struct index *index, enum step *step, struct error *error) {
  *step = STEP_DONE;
  return run_if_stored(index, raise_doubt, error);
}

static void check(void *context) {
  struct index_work *work = context;
  struct index *index = work->index;
  struct arena *arena = &work->arena;
  int64_t rowid = 0;
  index_read_stamp(work);
  index_read_table(work);
  index_forget(index);
  if (index_schema_fit(work) == FIT_NONE)
    arena_fail(arena, SIEVE_DECLINED, "its triggers or its columns no longer fit %s",
               work->table->name);
  int status = column_table_check(index->copy, arena->error);
  if (status == SQLITE_CORRUPT_VTAB)
    index_condemn(work);
  arena_check(arena, status);
  index_read_changes(work, INT64_MAX, false);
  if (!index_compare(work, &rowid))
    arena_fail(arena, SIEVE_DECLINED, "it differs from %s at rowid %lld", work->table->name,
               (long long)rowid);
}

int index_check(struct source_table *table, struct error *error) {
  struct index *index = index_of(table);
  if (table->is_in_memory)
    return SQLITE_OK;
  index->references++;
  int status = index_run(index, check, NULL, error);
  if (index_is_at_fault(status))
    status = error_set(error, SQLITE_CORRUPT_VTAB,
                       "the index %s is wrong: %s; sieve_optimize('%s') on this connection "
                       "rebuilds it",
                       table->name, error->message, index_title(index));
  index_release(index);
  return status;
}
