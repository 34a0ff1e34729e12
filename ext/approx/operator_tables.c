/* The operators of Approximate & Refine: sieve_approx_select, sieve_refine, sieve_rowset_count,
 * sieve_rows, sieve_project and sieve_group. */
#include "approx/operator.h"
#include "column/source.h"
#include "host/system_table.h"
#include "host/table_name.h"
#include "host/values.h"
#include "register.h"
#include "rewrite/rewrite.h"

#include <stdlib.h>

enum {
  SELECT_ARGUMENTS = 5,
  GROUP_KEYS = 15
};

struct call {
  const char *name;
  struct connection *connection;
  struct arena *arena;
  const struct value *arguments;
  int count; /* of a function's arguments, or of sieve_group's keys */

  sqlite3_context *context;       /* of a function */
  struct system_table_scan *scan; /* of a table */
  int64_t *rows;                  /* selected so far */
  int64_t row_count;
};

static int perform(struct call *call, void (*work)(void *), struct error *error) {
  int status = nesting_enter(call->connection, error);
  if (status != SQLITE_OK)
    return status;
  source_tables_hold(call->connection);
  status = arena_run(call->arena, work, call, error);
  source_tables_release(call->connection);
  nesting_leave(call->connection);
  if (status != SQLITE_ERROR && status != SIEVE_DECLINED)
    return status;
  return error_set(error, SQLITE_ERROR, "%s: %s", call->name, error->message);
}

static const char *name_argument(const struct call *call, int index, const char *what) {
  const struct value *name = &call->arguments[index];
  if (name->type != SQLITE_TEXT || name->length == 0 || memchr(name->bytes, 0, name->length))
    arena_fail(call->arena, SQLITE_ERROR, "argument %d must be the name of a %s", index + 1, what);
  return arena_copy(call->arena, name->bytes, name->length);
}

static void table_argument(const struct call *call, int index, const char **schema,
                           const char **name) {
  arena_check(call->arena, find_named_table(call->connection, name_argument(call, index, "table"),
                                            schema, name, call->arena->error));
  *schema = arena_printf(call->arena, "%s", *schema);
}

static const char *column_sql(const struct call *call, const char *alias, int index) {
  return arena_printf(call->arena, "%s.\"%w\"", alias, name_argument(call, index, "column"));
}

static struct rowset *rowset_argument(const struct call *call, int index) {
  return operator_rowset(call->connection, call->arena, &call->arguments[index]);
}

static void take_rowid(void *context, const struct value *row) {
  struct call *call = context;
  if (row->type != SQLITE_INTEGER)
    arena_fail(call->arena, SQLITE_AUTH, "%s: the authorizer hides the rowid", call->name);
  ARENA_PUSH(call->arena, call->rows, call->row_count, row->integer);
}

static int compare_rowids(const void *a, const void *b) {
  int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
  return (x > y) - (x < y);
}

static void select_rows(struct call *call, struct rowset *set, struct operator_query query) {
  query.set = set;
  query.with_rowid = true;
  query.take = take_rowid;
  query.context = call;
  operator_run(call->connection, call->arena, &query);
  set->rows = call->rows;
  set->row_count = call->row_count;
  for (int64_t i = 1; i < set->row_count; i++)
    if (set->rows[i - 1] > set->rows[i]) {
      qsort(set->rows, (size_t)set->row_count, sizeof *set->rows, compare_rowids);
      break;
    }
}

static void return_rowset(const struct call *call, const struct rowset *set) {
  struct buffer blob = {0};
  rowset_encode(set, &blob);
  if (blob.failed) {
    buffer_free(&blob);
    arena_check(call->arena, error_no_memory(call->arena->error));
  }
  sqlite3_result_blob64(call->context, blob.bytes, blob.length, free);
}

static void approximate(void *context) {
  struct call *call = context;
  struct arena *arena = call->arena;
  const char *schema, *table;
  table_argument(call, 0, &schema, &table);
  bool chained = call->count == SELECT_ARGUMENTS;
  struct rowset *set = chained ? rowset_argument(call, 4) : ARENA_NEW(arena, struct rowset);
  if (chained && (sqlite3_stricmp(set->schema, schema) || sqlite3_stricmp(set->table, table)))
    arena_fail(arena, SQLITE_ERROR, "the row set is of %s.%s, not of %s.%s", set->schema,
               set->table, schema, table);
  if (set->range_count == ROWSET_RANGE_LIMIT)
    arena_fail(arena, SQLITE_ERROR, "a row set holds at most %d ranges: refine it first",
               ROWSET_RANGE_LIMIT);
  set->schema = schema;
  set->table = table;
  struct rowset_range *range = &set->ranges[set->range_count++];
  *range = (struct rowset_range){name_argument(call, 1, "column"), call->arguments[2],
                                 call->arguments[3]};
  struct hash identity = operator_identity(call->connection, arena, set);
  if (!chained)
    set->identity = identity;
  select_rows(call, set,
              (struct operator_query){.blob = chained ? &call->arguments[4] : NULL,
                                      .ranges = range,
                                      .range_count = 1,
                                      .approximate = true});
  return_rowset(call, set);
}

static void refine(void *context) {
  struct call *call = context;
  struct rowset *set = rowset_argument(call, 0);
  if (set->range_count > 0)
    select_rows(call, set,
                (struct operator_query){.blob = call->arguments,
                                        .ranges = set->ranges,
                                        .range_count = set->range_count});
  set->range_count = 0;
  return_rowset(call, set);
}

static void count_rows(void *context) {
  const struct call *call = context;
  sqlite3_result_int64(call->context, rowset_argument(call, 0)->row_count);
}

static void answer(const char *name, void (*work)(void *), sqlite3_context *context, int count,
                   sqlite3_value **arguments) {
  struct value values[SELECT_ARGUMENTS];
  for (int i = 0; i < count; i++)
    if (value_from_sqlite(arguments[i], &values[i]) != SQLITE_OK) {
      sqlite3_result_error_nomem(context);
      return;
    }
  struct arena arena = {0};
  struct call call = {name, sqlite3_user_data(context), &arena, values, count, .context = context};
  struct error error;
  int status = perform(&call, work, &error);
  arena_clear(&arena);
  if (status != SQLITE_OK)
    error_to_context(&error, context);
}

static void sieve_approx_select(sqlite3_context *context, int count, sqlite3_value **arguments) {
  answer(__func__, approximate, context, count, arguments);
}

static void sieve_refine(sqlite3_context *context, int count, sqlite3_value **arguments) {
  answer(__func__, refine, context, count, arguments);
}

static void sieve_rowset_count(sqlite3_context *context, int count, sqlite3_value **arguments) {
  answer(__func__, count_rows, context, count, arguments);
}

static void list_rows(void *context) {
  const struct call *call = context;
  const struct rowset *set = rowset_argument(call, 0);
  for (int64_t i = 0; i < set->row_count; i++) {
    struct value rowid = value_integer(set->rows[i]);
    system_table_add(call->scan, &rowid);
  }
}

static void take_projected(void *scan, const struct value *row) {
  system_table_add(scan, row);
}

static void project(void *context) {
  const struct call *call = context;
  struct operator_query query = {.set = rowset_argument(call, 0),
                                 .blob = call->arguments,
                                 .with_rowid = true,
                                 .results = column_sql(call, "f", 1),
                                 .take = take_projected,
                                 .context = call->scan};
  if (call->arguments[2].type != SQLITE_NULL || call->arguments[3].type != SQLITE_NULL ||
      call->arguments[4].type != SQLITE_NULL) {
    const char *schema, *dimension;
    table_argument(call, 2, &schema, &dimension);
    query.join = arena_printf(call->arena, "LEFT JOIN \"%w\".\"%w\" AS d ON %s = %s", schema,
                              dimension, query.results, column_sql(call, "d", 3));
    query.results = column_sql(call, "d", 4);
  }
  operator_run(call->connection, call->arena, &query);
  system_table_sort(call->scan);
}

static void take_group(void *context, const struct value *found) {
  const struct call *call = context;
  struct value row[GROUP_KEYS + 1];
  for (int i = 0; i < GROUP_KEYS; i++)
    row[i] = i < call->count ? found[i] : value_null();
  row[GROUP_KEYS] = found[call->count];
  system_table_add(call->scan, row);
}

static bool is_repeated(const struct call *call, int key) {
  for (int i = 1; i < key; i++)
    if (sqlite3_stricmp(column_sql(call, "f", i), column_sql(call, "f", key)) == 0)
      return true;
  return false;
}

static void group(void *context) {
  struct call *call = context;
  const struct rowset *set = rowset_argument(call, 0);
  call->count = GROUP_KEYS;
  while (call->count > 1 && call->arguments[call->count].type == SQLITE_NULL)
    call->count--;
  const char *results = column_sql(call, "f", 1), *keys = results;
  for (int i = 2; i <= call->count; i++) {
    results = arena_printf(call->arena, "%s, %s", results, column_sql(call, "f", i));
    if (!is_repeated(call, i))
      keys = arena_printf(call->arena, "%s, %s", keys, column_sql(call, "f", i));
  }
  struct operator_query query = {.set = set,
                                 .blob = call->arguments,
                                 .results = arena_printf(call->arena, "%s, count(*)", results),
                                 .keys = keys,
                                 .take = take_group,
                                 .context = call};
  operator_run(call->connection, call->arena, &query);
}

static void fill(const char *name, void (*work)(void *), struct system_table_scan *scan) {
  struct call call = {name, scan->connection, scan->arena, scan->arguments, .scan = scan};
  arena_check(scan->arena, perform(&call, work, scan->arena->error));
}

static void sieve_rows(struct system_table_scan *scan) {
  fill(__func__, list_rows, scan);
}

static void sieve_project(struct system_table_scan *scan) {
  fill(__func__, project, scan);
}

static void sieve_group(struct system_table_scan *scan) {
  fill(__func__, group, scan);
}

/* Hidden columns have a prefix, so that they do not clash with the columns passed to them. */
static const struct system_table tables[] = {
    {"sieve_rows", "row_id INTEGER, sieve_rowset HIDDEN", 1, 1, true, sieve_rows},
    {"sieve_project",
     "row_id INTEGER, value, sieve_rowset HIDDEN, sieve_column HIDDEN, sieve_dimension HIDDEN, "
     "sieve_key HIDDEN, sieve_attribute HIDDEN",
     2, 5, true, sieve_project},
    {"sieve_group",
     "c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12, c13, c14, n INTEGER, "
     "sieve_rowset HIDDEN, sieve_c0 HIDDEN, sieve_c1 HIDDEN, sieve_c2 HIDDEN, sieve_c3 HIDDEN, "
     "sieve_c4 HIDDEN, sieve_c5 HIDDEN, sieve_c6 HIDDEN, sieve_c7 HIDDEN, sieve_c8 HIDDEN, "
     "sieve_c9 HIDDEN, sieve_c10 HIDDEN, sieve_c11 HIDDEN, sieve_c12 HIDDEN, sieve_c13 HIDDEN, "
     "sieve_c14 HIDDEN",
     GROUP_KEYS + 1, GROUP_KEYS + 1, true, sieve_group},
};

int operators_register(struct connection *connection) {
  static const struct {
    const char *name;
    int argument_count;
    void (*function)(sqlite3_context *, int, sqlite3_value **);
  } functions[] = {{"sieve_approx_select", SELECT_ARGUMENTS - 1, sieve_approx_select},
                   {"sieve_approx_select", SELECT_ARGUMENTS, sieve_approx_select},
                   {"sieve_refine", 1, sieve_refine},
                   {"sieve_rowset_count", 1, sieve_rowset_count}};
  int status = SQLITE_OK;
  for (int i = 0; i < COUNT_OF(functions) && status == SQLITE_OK; i++)
    status = connection_add_function(connection, functions[i].name, functions[i].argument_count,
                                     SQLITE_DIRECTONLY, functions[i].function);
  for (int i = 0; i < COUNT_OF(tables) && status == SQLITE_OK; i++)
    status = system_table_register(connection, &tables[i]);
  return status;
}
