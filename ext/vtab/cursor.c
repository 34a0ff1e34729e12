/* A look-up is a scan that skips what it can, until the look-ups by one key have wasted as much
 * work as a join index would take to build. Then one is built. So a few look-ups read little, and a
 * join of any size is linear. Both ways give the same rows in the same order. */
#include "vtab/cursor.h"

#include "base/counters.h"
#include "host/unsound_plans.h"
#include "vtab/join_index.h"
#include "vtab/pushdown.h"

#include <stdlib.h>

enum {
  RETURN_WORK = 3 /* for a row that a scan gives SQLite, which may only test it and drop it */
};

/* The look-ups by one key. Each side of an OR has its own. */
struct probing {
  struct probing *next;
  uint64_t generation; /* of the rows, for which the rest holds */
  int64_t waste;       /* the scan's work beyond what the index's look-ups would have been */
  struct join_index_costs costs;
  struct join_index index; /* built if it has values */
};

/* What a cursor keeps from one xFilter to the next. */
struct reader {
  struct row_scan scan;
  struct pushdown pushdown;
  int64_t first_work; /* that of one whole scan, which is allowed for from the start */
  struct probing *probings;

  /* The current look-up. A list of rowids makes one for each. */
  struct scan_filter filter;
  size_t rowids_taken;
  uint64_t rowid_key;
  struct probing *probing;  /* NULL if it has no key */
  struct join_index *index; /* NULL if the scan gives the rows */
  int64_t fair_work;        /* what the scan's work may come to without waste */
  struct error error;
};

struct cursor {
  sqlite3_vtab_cursor base;
  struct cursor_source *source;
  struct reader *reader; /* NULL before the first xFilter */
};

/* Look-ups */

static bool has_ended(const struct reader *reader) {
  return reader->index ? reader->index->ended : row_scan_ended(&reader->scan);
}

static int64_t current_rowid(const struct reader *reader) {
  return reader->index ? reader->index->rowid : row_scan_rowid(&reader->scan);
}

static int64_t total_work(const struct reader *reader) {
  int64_t work = row_scan_work(&reader->scan);
  for (const struct probing *each = reader->probings; each; each = each->next)
    work += each->index.work;
  return work;
}

/* A single rowid is a better key than any other. */
static int key_by_rowid(struct reader *reader) {
  struct scan_filter *filter = &reader->filter;
  uint64_t key;
  int status = lookup_key(&reader->pushdown.converter, value_integer(filter->first_rowid), &key,
                          &reader->error);
  reader->rowid_key = lookup_extend_key(0, key);
  filter->key_columns = (struct key_columns){1, {COLUMN_ROWID}, .descending = false};
  filter->keys = &reader->rowid_key;
  filter->key_count = 1;
  return status;
}

/* A cursor's indexes share one allowance. */
static int64_t memory_left(const struct reader *reader) {
  int64_t left = cache_limit(-1);
  for (const struct probing *each = reader->probings; each; each = each->next)
    left -= (int64_t)each->index.spill.memory.length;
  return left > 0 ? left : 0;
}

static int find_probing(struct reader *reader, int column_count) {
  const struct key_columns *key = &reader->filter.key_columns;
  uint64_t columns = reader->pushdown.plan.columns, generation = row_scan_generation(&reader->scan);
  struct probing **link = &reader->probings;
  while (*link &&
         ((*link)->index.columns != columns || memcmp(&(*link)->index.key, key, sizeof *key) != 0))
    link = &(*link)->next;
  bool is_current = *link && (*link)->generation == generation;
  if (!*link && !(*link = calloc(1, sizeof **link)))
    return error_no_memory(&reader->error);
  struct probing *probing = reader->probing = *link;
  if (is_current)
    return SQLITE_OK;
  join_index_free(&probing->index);
  probing->index.key = *key;
  probing->index.columns = columns;
  probing->index.column_count = column_count;
  probing->generation = generation;
  probing->waste = 0;
  probing->costs =
      join_index_costs(&probing->index, row_scan_table_rows(&reader->scan), memory_left(reader));
  return SQLITE_OK;
}

static int build_index(struct reader *reader, struct join_index *index) {
  index->spill.memory_limit = (size_t)memory_left(reader);
  int status = join_index_build(index, &reader->scan, &reader->pushdown.converter, &reader->error);
  if (status != SQLITE_OK)
    join_index_free(index);
  return status;
}

static int start_look_up(struct reader *reader, int column_count) {
  struct scan_filter *filter = &reader->filter;
  int64_t waste = row_scan_work(&reader->scan) - reader->fair_work;
  if (reader->probing && !reader->index && waste > 0)
    reader->probing->waste += waste;
  reader->probing = NULL;
  reader->index = NULL;
  int status = filter->first_rowid == filter->last_rowid ? key_by_rowid(reader) : SQLITE_OK;
  if (status == SQLITE_OK && filter->key_columns.count > 0)
    status = find_probing(reader, column_count);
  struct probing *probing = reader->probing;
  if (probing && !probing->index.values && probing->waste > probing->costs.build)
    status = build_index(reader, &probing->index);
  reader->fair_work = row_scan_work(&reader->scan) + (probing ? probing->costs.look_up : 0);
  if (status != SQLITE_OK)
    return status;
  if (!probing || !probing->index.values || filter->first_rowid > filter->last_rowid)
    return row_scan_start(&reader->scan, filter, &reader->error);
  reader->index = &probing->index;
  return join_index_start(reader->index, filter, &reader->error);
}

/* Once the table has changed, the scan takes over from an index. */
static int continue_look_up(struct reader *reader) {
  reader->fair_work -= RETURN_WORK;
  struct join_index *index = reader->index;
  if (!index)
    return row_scan_next(&reader->scan, &reader->error);
  if (reader->probing->generation == row_scan_generation(&reader->scan))
    return join_index_next(index, &reader->error);
  index->ended = !scan_filter_pass_by(&reader->filter, index->rowid);
  if (index->ended)
    return SQLITE_OK;
  reader->index = NULL;
  return row_scan_start(&reader->scan, &reader->filter, &reader->error);
}

/* Looks up the next of a list's rowids, and more until one has a row. */
static int take_rowids(struct reader *reader, int column_count) {
  const struct pushdown *pushdown = &reader->pushdown;
  struct scan_filter *filter = &reader->filter;
  int status;
  do {
    size_t taken = reader->rowids_taken++;
    *filter = pushdown->filter;
    int64_t rowid =
        pushdown->rowids[filter->descending ? pushdown->rowid_count - 1 - taken : taken].integer;
    filter->first_rowid = rowid > filter->first_rowid ? rowid : filter->first_rowid;
    filter->last_rowid = rowid < filter->last_rowid ? rowid : filter->last_rowid;
    status = start_look_up(reader, column_count);
  } while (status == SQLITE_OK && has_ended(reader) &&
           reader->rowids_taken < pushdown->rowid_count);
  return status;
}

/* For a row of an index that lacks the column, or is out of date. */
static int read_from_table(struct reader *reader, int column, struct value *value) {
  struct scan_filter row = {.first_rowid = reader->index->rowid,
                            .last_rowid = reader->index->rowid};
  *value = value_null();
  int status = row_scan_start(&reader->scan, &row, &reader->error);
  return status != SQLITE_OK || row_scan_ended(&reader->scan)
             ? status
             : row_scan_value(&reader->scan, column, value, &reader->error);
}

/* Cursors */

static void free_reader(struct reader *reader) {
  counter_add(COUNTER_PLAIN_STEPS, total_work(reader));
  row_scan_close(&reader->scan);
  pushdown_close(&reader->pushdown);
  for (struct probing *probing; (probing = reader->probings); free(probing)) {
    reader->probings = probing->next;
    join_index_free(&probing->index);
  }
  free(reader);
}

static int report(struct cursor *cursor, int status) {
  return status == SQLITE_OK ? status : error_to_table(&cursor->reader->error, cursor->base.pVtab);
}

/* A cursor stays within one snapshot, so only its first scan asks what is stored. */
static int open_reader(struct cursor *cursor) {
  struct reader *reader = cursor->reader = calloc(1, sizeof *reader);
  if (!reader)
    return SQLITE_NOMEM;
  counter_add(COUNTER_PLAIN_SCANS, 1);
  reader->pushdown.converter.connection = cursor->source->table.connection;
  int status =
      report(cursor, cursor->source->open_scan(cursor->base.pVtab, &reader->scan, &reader->error));
  if (status == SQLITE_OK) {
    reader->first_work = (RETURN_WORK + 1) * row_scan_table_rows(&reader->scan);
  } else {
    free_reader(reader);
    cursor->reader = NULL;
  }
  return status;
}

int cursor_open(struct cursor_source *source, sqlite3_vtab_cursor **result) {
  struct cursor *cursor = calloc(1, sizeof *cursor);
  if (!cursor)
    return SQLITE_NOMEM;
  bloom_filters_resume(source->table.connection->db);
  cursor->source = source;
  source->unstarted = cursor;
  *result = &cursor->base;
  return SQLITE_OK;
}

/* For each run of a subquery SQLite may open a new cursor and then close the last, whose reader is
 * therefore handed on. */
int cursor_close(sqlite3_vtab_cursor *base) {
  struct cursor *cursor = (struct cursor *)base, *heir = cursor->source->unstarted;
  if (heir == cursor || cursor->reader)
    cursor->source->unstarted = NULL;
  if (cursor->reader && heir && heir != cursor) {
    heir->reader = cursor->reader;
    heir->reader->pushdown.plan_text = NULL;
  } else if (cursor->reader) {
    free_reader(cursor->reader);
  }
  free(cursor);
  return SQLITE_OK;
}

int cursor_filter(sqlite3_vtab_cursor *base, int number, const char *plan, int count,
                  sqlite3_value **arguments) {
  (void)number, (void)count;
  struct cursor *cursor = (struct cursor *)base;
  const struct source_table *listed = cursor->source->table.listed;
  if (cursor->source->unstarted == cursor)
    cursor->source->unstarted = NULL;
  int status = cursor->reader ? SQLITE_OK : open_reader(cursor);
  if (status != SQLITE_OK)
    return status;
  struct reader *reader = cursor->reader;
  status = pushdown_read(&reader->pushdown, listed->columns, plan, arguments,
                         reader->first_work + total_work(reader), &reader->error);
  reader->filter = reader->pushdown.filter;
  reader->rowids_taken = 0;
  if (status == SQLITE_OK)
    status = reader->pushdown.rowids ? take_rowids(reader, listed->column_count)
                                     : start_look_up(reader, listed->column_count);
  return report(cursor, status);
}

int cursor_next(sqlite3_vtab_cursor *base) {
  struct cursor *cursor = (struct cursor *)base;
  struct reader *reader = cursor->reader;
  bool has_rowids = reader->pushdown.rowids && reader->rowids_taken < reader->pushdown.rowid_count;
  return report(cursor, has_rowids ? take_rowids(reader, cursor->source->table.listed->column_count)
                                   : continue_look_up(reader));
}

int cursor_ended(sqlite3_vtab_cursor *base) {
  return has_ended(((struct cursor *)base)->reader);
}

int cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
  struct cursor *cursor = (struct cursor *)base;
  struct reader *reader = cursor->reader;
  struct value value;
  int status = SQLITE_OK;
  if (!reader->index)
    status = row_scan_value(&reader->scan, column, &value, &reader->error);
  else if (reader->index->columns & column_bit(column) &&
           reader->probing->generation == row_scan_generation(&reader->scan))
    value = reader->index->values[column];
  else
    status = read_from_table(reader, column, &value);
  if (status == SQLITE_OK)
    value_result(context, &value);
  return report(cursor, status);
}

int cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
  *rowid = current_rowid(((struct cursor *)base)->reader);
  return SQLITE_OK;
}
