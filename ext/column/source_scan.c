#include "column/source_scan.h"

#include "base/parallel.h"
#include "column/lookup.h"
#include "column/source_state.h"

#include <stdlib.h>
#include <string.h>

enum {
  POLL_ROWS = 1 << 18,
  MOST_STREAMING_STARTS = 2,
  PART_WORK = 4,
  CHAIN_WORK = 8,
  PREFIX_BYTES = 24
};

struct kept_column {
  struct chunk chunk;          /* empty until it is needed */
  struct held_lookup *lookups; /* those whose key starts with this column */
};

struct scan_column {
  const struct chunk *chunk; /* of the loaded part: `own`, a kept one, or NULL */
  struct chunk own;
  bool needed; /* in some earlier part, and so likely in this one */
};

int source_scan_open(struct source_scan *scan, struct source *source, struct scan_group **latest,
                     struct error *error) {
  *scan = (struct source_scan){.ended = true, .loaded_part = -1};
  struct scan_group *group = *latest;
  if (!group || group->source != source) {
    if (!(group = calloc(1, sizeof *group)))
      return error_no_memory(error);
    group->source = source_retain(source);
    group->latest = latest;
    *latest = group;
  }
  group->scans++;
  scan->group = group;
  scan->columns = calloc((size_t)source->column_count, sizeof *scan->columns);
  return scan->columns ? source_prepare(source, error) : error_no_memory(error);
}

static void unload(struct source_scan *scan) {
  for (int i = 0; scan->columns && i < scan->group->source->column_count; i++) {
    if (scan->columns[i].own.rows > 0)
      chunk_free(&scan->columns[i].own);
    scan->columns[i].chunk = NULL;
  }
}

static void free_group(struct scan_group *group) {
  struct source *source = group->source;
  for (int part = 0; group->kept && part < source->part_count; part++) {
    for (int i = 0; group->kept[part] && i < source->column_count; i++) {
      chunk_free(&group->kept[part][i].chunk);
      held_lookups_free(&group->kept[part][i].lookups);
    }
    free(group->kept[part]);
  }
  if (*group->latest == group)
    *group->latest = NULL;
  free((void *)group->kept);
  free(group);
  source_finish(source);
  source_release(source);
}

void source_scan_close(struct source_scan *scan) {
  unload(scan);
  free(scan->columns);
  if (scan->group && --scan->group->scans == 0)
    free_group(scan->group);
  *scan = (struct source_scan){0};
}

/* Chunks */

static struct kept_column *find_kept(const struct source_scan *scan, int column) {
  struct kept_column *kept = scan->group->kept ? scan->group->kept[scan->part] : NULL;
  return kept && kept[column].chunk.rows > 0 ? &kept[column] : NULL;
}

/* Hands a chunk of the scan's own to the group, if that is worth it and there is room. */
static void keep(struct source_scan *scan, int column) {
  struct scan_group *group = scan->group;
  struct scan_column *state = &scan->columns[column];
  if (group->starts <= MOST_STREAMING_STARTS || state->chunk != &state->own ||
      group->kept_bytes >= (size_t)cache_limit(-1) || find_kept(scan, column))
    return;
  if (!group->kept)
    group->kept =
        (struct kept_column **)calloc((size_t)group->source->part_count, sizeof *group->kept);
  if (group->kept && !group->kept[scan->part])
    group->kept[scan->part] = calloc((size_t)group->source->column_count, sizeof **group->kept);
  if (!group->kept || !group->kept[scan->part])
    return;
  struct chunk *kept = &group->kept[scan->part][column].chunk;
  *kept = state->own;
  state->own = (struct chunk){0};
  state->chunk = kept;
  group->kept_bytes += chunk_memory(kept);
}

struct loading {
  struct fetched *fetched;
  uint32_t rows;
  struct chunk *chunk;
};

static int decode_one(void *context, int64_t index, int worker, struct error *error) {
  (void)worker;
  struct loading *loading = (struct loading *)context + index;
  struct fetched *fetched = loading->fetched;
  loading->fetched = NULL;
  return fetched_decode(fetched, loading->rows, loading->chunk, error);
}

/* Decodes, on all cores, the column and with `others` those that are likely to be needed too. */
static int decode_columns(struct source_scan *scan, int column, bool others, struct error *error) {
  struct source *source = scan->group->source;
  int first = others ? 0 : column, end = others ? source->column_count : column + 1, count = 0;
  if (connection_interrupted(source->connection))
    return error_set(error, SQLITE_INTERRUPT, "interrupted");
  struct loading *loadings = calloc((size_t)(end - first), sizeof *loadings);
  if (!loadings)
    return error_no_memory(error);
  int status = SQLITE_OK;
  for (int i = first; i < end && status == SQLITE_OK; i++) {
    struct scan_column *state = &scan->columns[i];
    if (!state->needed || state->chunk || find_kept(scan, i))
      continue;
    loadings[count] = (struct loading){NULL, source->parts[scan->part].rows, &state->own};
    status = source->methods->fetch(source, scan->part, i, &loadings[count++].fetched, error);
  }
  scan->work += (int64_t)count * source->parts[scan->part].rows;
  if (status == SQLITE_OK)
    status = parallel_for(count, decode_one, loadings, error);
  for (int i = 0; i < count; i++)
    if (loadings[i].fetched)
      loadings[i].fetched->free(loadings[i].fetched);
  free(loadings);
  for (int i = first; i < end; i++) {
    if (scan->columns[i].own.rows > 0) {
      scan->columns[i].chunk = &scan->columns[i].own;
      keep(scan, i);
    }
  }
  return status;
}

static int load(struct source_scan *scan, int column, bool others, struct error *error) {
  const struct kept_column *kept = find_kept(scan, column);
  scan->columns[column].needed = true;
  if (!kept)
    return decode_columns(scan, column, others, error);
  scan->columns[column].chunk = &kept->chunk;
  return SQLITE_OK;
}

static inline int read_value(struct source_scan *scan, int column, bool others, struct value *value,
                             struct error *error) {
  int status = scan->columns[column].chunk ? SQLITE_OK : load(scan, column, others, error);
  if (status == SQLITE_OK)
    *value = chunk_value(scan->columns[column].chunk, scan->row);
  return status;
}

int source_scan_value(struct source_scan *scan, int column, struct value *value,
                      struct error *error) {
  return read_value(scan, column, true, value, error);
}

/* Parts */

/* All text between two bounds starts as they both do. If it is a number, then so is that start,
 * either as it is or with one more digit. */
static bool may_hold_numeric_text(const struct chunk_summary *summary) {
  const struct value *low = &summary->low, *high = &summary->high;
  if (summary->no_numeric_text || low->type != SQLITE_TEXT || high->type != SQLITE_TEXT)
    return !summary->no_numeric_text;
  if (low->length > 0 && low->bytes[0] > '9')
    return false;
  unsigned char start[PREFIX_BYTES + 1];
  uint32_t length = 0;
  for (; length < PREFIX_BYTES && length < low->length && length < high->length &&
         low->bytes[length] == high->bytes[length];
       length++)
    start[length] = low->bytes[length];
  start[length] = '0';
  struct value as_it_is = value_text(start, length), longer = value_text(start, length + 1);
  return text_may_be_number(&as_it_is) || text_may_be_number(&longer);
}

static int test_part(const struct source_scan *scan, bool *passes, struct error *error) {
  struct source *source = scan->group->source;
  *passes = true;
  for (int i = 0; i < scan->filter.test_count && *passes; i++) {
    const struct scan_test *test = &scan->filter.tests[i];
    struct chunk_summary summary;
    int status = source->methods->summarize(source, scan->part, test->column, &summary, error);
    if (status != SQLITE_OK)
      return status;
    bool numeric_text = test->relations & RELATION_NUMERIC_TEXT && may_hold_numeric_text(&summary);
    *passes = scan_test_may_pass(test, &summary, numeric_text);
  }
  return SQLITE_OK;
}

static struct value kept_value(const void *kept, int column, uint32_t row) {
  return chunk_value(&((const struct kept_column *)kept)[column].chunk, row);
}

static int hash_part(struct source_scan *scan, struct held_lookup *held, struct error *error) {
  struct scan_group *group = scan->group;
  struct lookup_rows rows = {group->source->parts[scan->part].rows, &held->key, kept_value,
                             group->kept[scan->part]};
  int status = lookup_build(group->source->connection, rows, &held->lookup, error);
  if (status == SQLITE_OK) {
    cache_keep_private(&held->lookup->item);
    group->kept_bytes += held->lookup->item.bytes;
  }
  return status;
}

/* Leaves the scan without a hash table unless the key's columns are kept. */
static int enter_chain(struct source_scan *scan, struct error *error) {
  const struct key_columns *key = &scan->filter.key_columns;
  for (int i = 0; i < key->count; i++) {
    int column = key->columns[i];
    int status = scan->columns[column].chunk ? SQLITE_OK : load(scan, column, false, error);
    keep(scan, column);
    const struct kept_column *kept = find_kept(scan, column);
    if (status != SQLITE_OK || !kept || kept->chunk.rows > LOOKUP_END)
      return status;
  }
  struct held_lookup *held =
      held_lookups_find(&scan->group->kept[scan->part][key->columns[0]].lookups, key);
  if (!held)
    return error_no_memory(error);
  int status = held->lookup ? SQLITE_OK : hash_part(scan, held, error);
  if (status != SQLITE_OK)
    return status;
  uint32_t first = lookup_first(held->lookup, *scan->filter.keys);
  for (scan->work += CHAIN_WORK; first < scan->step; scan->work++)
    first = lookup_next(held->lookup, *scan->filter.keys, first);
  scan->step = first;
  scan->lookup = held->lookup;
  return SQLITE_OK;
}

static int64_t first_rowid_of_part(const struct source_scan *scan) {
  return scan->group->source->state->first_rows[scan->part] + 1;
}

/* Sets the rows to visit, which may be none. */
static int enter_part(struct source_scan *scan, struct error *error) {
  const struct scan_filter *filter = &scan->filter;
  int64_t start = first_rowid_of_part(scan), rows = scan->group->source->parts[scan->part].rows;
  bool passes;
  int status = test_part(scan, &passes, error);
  scan->work += PART_WORK;
  scan->step = scan->end = 0;
  scan->lookup = NULL;
  if (status != SQLITE_OK || !passes)
    return status;
  if (scan->loaded_part != scan->part)
    unload(scan);
  scan->loaded_part = scan->part;
  int64_t first = filter->first_rowid > start ? filter->first_rowid - start : 0;
  int64_t end = filter->last_rowid - start < rows ? filter->last_rowid - start + 1 : rows;
  scan->step = (uint32_t)(filter->descending ? rows - end : first);
  scan->end = (uint32_t)(filter->descending ? rows - first : end);
  bool hashed = filter->key_columns.count > 0 && filter->key_count == 1 && first + 1 < end &&
                scan->group->starts > MOST_STREAMING_STARTS;
  return hashed ? enter_chain(scan, error) : SQLITE_OK;
}

/* Rows */

static int step(struct source_scan *scan, struct error *error) {
  scan->step =
      scan->lookup ? lookup_next(scan->lookup, *scan->filter.keys, scan->step) : scan->step + 1;
  scan->work++;
  if (++scan->rows_since_poll % POLL_ROWS == 0 &&
      connection_interrupted(scan->group->source->connection))
    return error_set(error, SQLITE_INTERRUPT, "interrupted");
  return SQLITE_OK;
}

/* Rows that fail a test often lie together. Among integers this moves to the last of them. */
static void pass_failing(struct source_scan *scan, const struct scan_test *test) {
  const struct chunk *chunk = scan->columns[test->column].chunk;
  if (scan->lookup || scan->filter.descending || test->list || test->value.type != SQLITE_INTEGER ||
      chunk->kind != CHUNK_INTEGER || chunk->nulls)
    return;
  uint32_t row = scan->step + 1;
  while (row < scan->end &&
         !(test->relations & relation_of_integers(chunk->integers[row], test->value.integer)))
    row++;
  scan->work += row - 1 - scan->step;
  scan->step = row - 1;
}

static int test_row(struct source_scan *scan, bool *passes, struct error *error) {
  *passes = true;
  for (int i = 0; i < scan->filter.test_count && *passes; i++) {
    struct value value;
    int status = read_value(scan, scan->filter.tests[i].column, false, &value, error);
    if (status != SQLITE_OK)
      return status;
    *passes = scan_test_passes(&scan->filter.tests[i], &value);
    if (!*passes)
      pass_failing(scan, &scan->filter.tests[i]);
  }
  return SQLITE_OK;
}

/* Moves on to a row that passes, or to the end. */
static int settle(struct source_scan *scan, struct error *error) {
  int status = SQLITE_OK;
  bool passes = false;
  while (status == SQLITE_OK && !passes) {
    if (scan->step < scan->end) {
      scan->row = scan->filter.descending
                      ? scan->group->source->parts[scan->part].rows - 1 - scan->step
                      : scan->step;
      status = test_row(scan, &passes, error);
      if (status == SQLITE_OK && !passes)
        status = step(scan, error);
    } else if (scan->part != scan->last_part) {
      scan->part += scan->filter.descending ? -1 : 1;
      status = enter_part(scan, error);
    } else {
      break;
    }
  }
  scan->ended = status != SQLITE_OK || !passes;
  if (!scan->ended)
    scan->rowid = first_rowid_of_part(scan) + scan->row;
  return status;
}

int source_scan_start(struct source_scan *scan, const struct scan_filter *filter,
                      struct error *error) {
  const struct source *source = scan->group->source;
  scan->group->starts++;
  scan->filter = *filter;
  scan->ended = true;
  int64_t first = filter->first_rowid > 1 ? filter->first_rowid : 1;
  int64_t last = filter->last_rowid < source->rows ? filter->last_rowid : source->rows;
  if (first > last)
    return SQLITE_OK;
  scan->part = source_part_of_row(source, (filter->descending ? last : first) - 1);
  scan->last_part = source_part_of_row(source, (filter->descending ? first : last) - 1);
  int status = enter_part(scan, error);
  return status == SQLITE_OK ? settle(scan, error) : status;
}

int source_scan_next(struct source_scan *scan, struct error *error) {
  int status = step(scan, error);
  return status == SQLITE_OK ? settle(scan, error) : status;
}
