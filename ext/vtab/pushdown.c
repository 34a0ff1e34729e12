#include "vtab/pushdown.h"

#include "column/lookup.h"

#include <stdlib.h>

enum {
  MOST_LIST_VALUES = 1 << 20,
  LIST_VALUE_WORK = 8,  /* in units of testing one row */
  FREE_LIST_VALUES = 4, /* so many are read at each start, whatever the scans have cost */
  MOST_CROSSED_KEYS = 256
};

static void exclude_all(struct scan_filter *filter) {
  filter->first_rowid = INT64_MAX;
  filter->last_rowid = INT64_MIN;
}

/* The bound is rounded outwards, or lies at an end of the integers. */
static void bound_rowids(struct scan_filter *filter, unsigned relations, struct value value) {
  int64_t bound = value.type == SQLITE_INTEGER                         ? value.integer
                  : value.type != SQLITE_FLOAT || value.real >= 0x1p63 ? INT64_MAX
                  : value.real <= -0x1p63                              ? INT64_MIN
                                                                       : (int64_t)value.real;
  if (!(relations & RELATION_BELOW) && bound > filter->first_rowid)
    filter->first_rowid = bound;
  if (!(relations & RELATION_ABOVE) && bound < filter->last_rowid)
    filter->last_rowid = bound;
}

static void add_test(struct pushdown *pushdown, int column, unsigned relations,
                     struct value value) {
  pushdown->tests[pushdown->filter.test_count++] =
      (struct scan_test){column, relations, .value = value};
}

/* Against a numeric column, the value is made a number if it can be, and that is all. Any other
 * column's text may be made a number instead, and against TEXT a number may be made text. */
static void add_comparison(struct pushdown *pushdown, const struct column_type *type,
                           struct constraint constraint, struct value value) {
  unsigned relations = constraint.relations;
  bool is_range = relations != RELATION_EQUAL;
  struct connection *connection = pushdown->converter.connection;
  struct error ignored;
  if (value.type == SQLITE_TEXT &&
      (!constraint.is_binary ||
       (is_range && connection_require_utf8(connection, &ignored) != SQLITE_OK)))
    return;
  if (type->affinity < AFFINITY_NUMERIC) {
    bool may_be_number = value_is_number(&value) || text_may_be_number(&value);
    if (may_be_number && (value.type == SQLITE_TEXT ? is_range : type->affinity == AFFINITY_TEXT))
      return;
    if (is_range || may_be_number)
      relations |= RELATION_NUMERIC_TEXT;
  }
  add_test(pushdown, constraint.column, relations, value);
}

/* Makes a column part of the key, by crossing the keys so far with those that it may have. */
static int extend_keys(struct pushdown *pushdown, int column, const uint64_t *column_keys,
                       size_t count, struct error *error) {
  struct scan_filter *filter = &pushdown->filter;
  size_t old_count = filter->key_count;
  if (filter->key_columns.count == KEY_MOST_COLUMNS ||
      (filter->keys && count > 1 && old_count * count > MOST_CROSSED_KEYS))
    return SQLITE_OK;
  pushdown->keys.length = 0;
  uint64_t *keys = (uint64_t *)buffer_extend(&pushdown->keys, old_count * count * sizeof *keys);
  if (!keys)
    return error_no_memory(error);
  for (size_t i = old_count * count; i-- > 0;)
    keys[i] = lookup_extend_key(filter->keys ? keys[i / count] : 0, column_keys[i % count]);
  filter->key_columns.columns[filter->key_columns.count++] = column;
  filter->keys = keys;
  filter->key_count = old_count * count;
  return SQLITE_OK;
}

/* Against TEXT a real may be made text, which rounds it. */
static int add_key(struct pushdown *pushdown, const struct column_type *type, int column,
                   struct value value, struct error *error) {
  uint64_t keys[2];
  int status = lookup_key(&pushdown->converter, value, &keys[0], error);
  keys[1] = keys[0];
  if (status == SQLITE_OK && type->affinity == AFFINITY_TEXT && value.type == SQLITE_FLOAT) {
    status = converter_apply(&pushdown->converter, &value, AFFINITY_TEXT, error);
    char text[sizeof pushdown->converter.text];
    if (status == SQLITE_OK)
      status = lookup_key(&pushdown->converter,
                          value_text(memcpy(text, value.bytes, value.length), value.length),
                          &keys[1], error);
  }
  return status == SQLITE_OK ? extend_keys(pushdown, column, keys, 1 + (keys[1] != keys[0]), error)
                             : status;
}

/* SQLite uses the argument again, so it is not converted or held on to. */
static int read_argument(sqlite3_value *argument, sqlite3_value **copy, struct value *value) {
  int type = sqlite3_value_type(argument);
  if (type != SQLITE_TEXT && type != SQLITE_BLOB)
    return value_from_sqlite(argument, value);
  *copy = sqlite3_value_dup(argument);
  return *copy ? value_from_sqlite(*copy, value) : SQLITE_NOMEM;
}

static int add_value(struct pushdown *pushdown, const struct column_type *columns, int index,
                     sqlite3_value *argument, struct error *error) {
  struct constraint constraint = pushdown->plan.constraints[index];
  int column = constraint.column;
  struct value value = value_null();
  if (constraint.relations != RELATION_NULL &&
      read_argument(argument, &pushdown->copies[index], &value) != SQLITE_OK)
    return error_no_memory(error);
  if (value.type == SQLITE_TEXT && column_is_numeric(columns, column)) {
    int status = converter_apply(&pushdown->converter, &value, AFFINITY_NUMERIC, error);
    if (status != SQLITE_OK)
      return status;
  }
  if (value.type == SQLITE_NULL && (column < 0 || !(constraint.relations & RELATION_NULL))) {
    exclude_all(&pushdown->filter);
    return SQLITE_OK;
  }
  constraint.relations &= ~(unsigned)RELATION_NULL;
  if (column < 0) {
    bound_rowids(&pushdown->filter, constraint.relations, value);
    return SQLITE_OK;
  }
  if (value.type == SQLITE_NULL)
    add_test(pushdown, column, RELATION_NULL, value);
  else
    add_comparison(pushdown, &columns[column], constraint, value);
  return constraint.relations & (RELATION_BELOW | RELATION_ABOVE)
             ? SQLITE_OK
             : add_key(pushdown, &columns[column], column, value, error);
}

/* Lists */

/* Collects the numbers of an IN, whose affinity SQLite has applied. SQLITE_DONE if that is all of
 * it. SQLITE_OK if it is too long, or has text, whose collation SQLite does not reliably reveal.
 *
 * SQLite hands over the whole list at every start, even one that never changes. So that a join does
 * not cost the list's length for each row, each value that is read is paid for from `credit`. */
static int read_list(sqlite3_value *argument, int64_t *credit, struct buffer *list) {
  list->length = 0;
  sqlite3_value *item;
  int status = sqlite3_vtab_in_first(argument, &item);
  for (; status == SQLITE_OK; status = sqlite3_vtab_in_next(argument, &item)) {
    int type = sqlite3_value_type(item);
    if (*credit < LIST_VALUE_WORK || type == SQLITE_TEXT || type == SQLITE_BLOB ||
        list->length == MOST_LIST_VALUES * sizeof(struct value))
      break;
    *credit -= LIST_VALUE_WORK;
    struct value value = type == SQLITE_FLOAT ? value_real(sqlite3_value_double(item))
                                              : value_integer(sqlite3_value_int64(item));
    if (type != SQLITE_NULL)
      buffer_append(list, &value, sizeof value);
  }
  return list->failed ? SQLITE_NOMEM : status;
}

static int compare_values(const void *a, const void *b) {
  return value_compare(a, b);
}

/* Keeps the shortest list of rowids, as integers without repeats. */
static void add_rowids(struct pushdown *pushdown, struct value *values, size_t count) {
  size_t kept = 0;
  for (size_t i = 0; i < count; i++) {
    struct scan_filter bounds = {.first_rowid = INT64_MIN, .last_rowid = INT64_MAX};
    bound_rowids(&bounds, RELATION_EQUAL, values[i]);
    if (kept == 0 || values[kept - 1].integer != bounds.first_rowid)
      values[kept++] = value_integer(bounds.first_rowid);
  }
  if (pushdown->rowids && pushdown->rowid_count <= kept)
    return;
  pushdown->rowids = values;
  pushdown->rowid_count = kept;
}

static int add_list_keys(struct pushdown *pushdown, const struct scan_test *test,
                         struct error *error) {
  uint64_t *keys = malloc(test->list_count * sizeof *keys);
  if (!keys)
    return error_no_memory(error);
  int status = SQLITE_OK;
  for (size_t i = 0; i < test->list_count && status == SQLITE_OK; i++)
    status = lookup_key(&pushdown->converter, test->list[i], &keys[i], error);
  if (status == SQLITE_OK)
    status = extend_keys(pushdown, test->column, keys, test->list_count, error);
  free(keys);
  return status;
}

static int add_list(struct pushdown *pushdown, const struct column_type *columns, int index,
                    sqlite3_value *argument, int64_t work, struct error *error) {
  int column = pushdown->plan.constraints[index].column;
  struct pushed_list *list = &pushdown->lists[index];
  list->credit += work - list->credited_work + FREE_LIST_VALUES * LIST_VALUE_WORK;
  list->credited_work = work;
  int status = read_list(argument, &list->credit, &list->values);
  if (status != SQLITE_DONE)
    return status == SQLITE_OK ? status : error_set(error, status, "%s", sqlite3_errstr(status));
  struct value *values = (struct value *)list->values.bytes;
  size_t count = list->values.length / sizeof *values;
  if (count == 0) {
    exclude_all(&pushdown->filter);
    return SQLITE_OK;
  }
  qsort(values, count, sizeof *values, compare_values);
  if (column < 0) {
    add_rowids(pushdown, values, count);
    return SQLITE_OK;
  }
  unsigned relations =
      RELATION_EQUAL | (column_is_numeric(columns, column) ? 0 : RELATION_NUMERIC_TEXT);
  struct scan_test *test = &pushdown->tests[pushdown->filter.test_count++];
  *test = (struct scan_test){column, relations, .list = values, .list_count = count};
  return add_list_keys(pushdown, test, error);
}

/* The filter */

static void free_copies(struct pushdown *pushdown) {
  for (int i = 0; i < pushdown->plan.count; i++) {
    if (pushdown->copies[i])
      sqlite3_value_free(pushdown->copies[i]);
    pushdown->copies[i] = NULL;
  }
}

int pushdown_read(struct pushdown *pushdown, const struct column_type *columns, const char *plan,
                  sqlite3_value **arguments, int64_t work, struct error *error) {
  free_copies(pushdown);
  if (plan != pushdown->plan_text)
    scan_plan_read(pushdown->plan_text = plan, &pushdown->plan);
  bool descending = pushdown->plan.descending;
  pushdown->filter = (struct scan_filter){INT64_MIN,
                                          INT64_MAX,
                                          .tests = pushdown->tests,
                                          .key_columns.descending = descending,
                                          .key_count = 1,
                                          .descending = descending};
  pushdown->rowids = NULL;
  int status = SQLITE_OK;
  for (int i = 0; i < pushdown->plan.count && status == SQLITE_OK; i++)
    status = pushdown->plan.constraints[i].is_list
                 ? add_list(pushdown, columns, i, arguments[i], work, error)
                 : add_value(pushdown, columns, i, arguments[i], error);
  return status;
}

void pushdown_close(struct pushdown *pushdown) {
  free_copies(pushdown);
  for (int i = 0; i < PLAN_MOST_CONSTRAINTS; i++)
    buffer_free(&pushdown->lists[i].values);
  buffer_free(&pushdown->keys);
  converter_close(&pushdown->converter);
}
