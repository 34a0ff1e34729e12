#include "rewrite/block_table.h"

#include "base/counters.h"
#include "column/source.h"
#include "exec/derive.h"
#include "exec/engine.h"
#include "front/authorizer.h"
#include "front/token.h"
#include "host/transaction.h"
#include "host/typed_table.h"
#include "host/unsound_plans.h"
#include "rewrite/arguments.h"
#include "rewrite/columns.h"
#include "rewrite/fallback.h"
#include "rewrite/offer.h"
#include "rewrite/rewrite.h"
#include "rewrite/statement.h"
#include "rewrite/translation_cache.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
  ARGUMENT_SQL,
  ARGUMENT_CORE,
  ARGUMENT_FINGERPRINT,
  ARGUMENT_FLAGS,
  ARGUMENT_PARAMETERS,
  ARGUMENT_COUNT
};

enum {
  MANY_ROWS = 256,
  PROFILE_STEPS_LIMIT = 1000 /* reached only while some other statement is left unfinished */
};

struct block_cursor {
  sqlite3_vtab_cursor base;
  struct connection *connection;
  struct arena arena; /* of one run */
  sqlite3_value **arguments;
  bool required; /* under offload=always */
  struct translation *translation;
  const struct binding *binding;
  struct parameters parameters;
  int64_t changes; /* the connection's, and the state of its transaction, at the start */
  unsigned state;

  /* One of these three gives the rows. */
  const struct sheet *sheet;
  struct engine_cursor *engine;
  struct fallback fallback;

  struct offer offer;      /* of the sheet */
  const struct value *row; /* of the engine */
  int64_t rowid;
  bool at_end;
};

/* Orders the prepares of blocks and the checks of their authorizers. */
static atomic_llong ticks;

static int block_best_index(sqlite3_vtab *base, sqlite3_index_info *index) {
  ((struct typed_table *)base)->planned = ++ticks;
  index->estimatedCost = 1e9;
  index->estimatedRows = 10000;
  bloom_filters_suspend(((struct typed_table *)base)->connection->db);
  return typed_table_use_arguments(base, index);
}

/* A statement opens its cursors one by one and closes them as it ends, so the first begins a query.
 */
static int block_open(sqlite3_vtab *base, sqlite3_vtab_cursor **result) {
  struct connection *connection = ((struct typed_table *)base)->connection;
  bloom_filters_resume(connection->db);
  struct block_cursor *cursor = calloc(1, sizeof *cursor);
  if (!cursor)
    return SQLITE_NOMEM;
  cursor->connection = connection;
  if (connection->running_blocks == 0 &&
      (connection->open_blocks == 0 || connection->profile.count > PROFILE_STEPS_LIMIT))
    report_clear(&connection->profile);
  connection->open_blocks++;
  *result = &cursor->base;
  return SQLITE_OK;
}

static void withdraw_offer(struct block_cursor *cursor) {
  if (cursor->connection->offer == &cursor->offer)
    cursor->connection->offer = NULL;
  cursor->offer.is_taken = false;
}

static void end_run(struct block_cursor *cursor) {
  withdraw_offer(cursor);
  if (cursor->engine)
    engine_close(cursor->engine);
  fallback_close(&cursor->fallback);
  arena_clear(&cursor->arena);
  cursor->engine = NULL;
  cursor->sheet = NULL;
  cursor->at_end = true;
}

static int block_close(sqlite3_vtab_cursor *base) {
  struct block_cursor *cursor = (struct block_cursor *)base;
  end_run(cursor);
  cursor->connection->open_blocks--;
  free(cursor);
  return SQLITE_OK;
}

static _Noreturn void fail_outdated(struct arena *arena) {
  arena_fail(arena, SQLITE_ERROR,
             "the schema or the authorizer has changed since Sieve rewrote this statement: "
             "prepare the original again");
}

static const struct binding *find_binding(struct block_cursor *cursor,
                                          struct translation *translation) {
  struct arena *arena = &cursor->arena;
  const struct resolution *resolution = translation->resolution;
  int64_t number = sqlite3_value_int64(cursor->arguments[ARGUMENT_CORE]);
  if (!resolution || number < 0 || number > resolution->core_count)
    fail_outdated(arena);
  struct candidate *candidate;
  struct core *core = number < resolution->core_count ? resolution->cores[number] : NULL;
  int status = translation_bind(translation, core, &candidate, arena->error);
  if (status != SIEVE_DECLINED)
    arena_check(arena, status);
  if (status == SIEVE_DECLINED ||
      candidate->fingerprint != sqlite3_value_int64(cursor->arguments[ARGUMENT_FINGERPRINT]))
    fail_outdated(arena);
  return candidate->binding;
}

/* As in SQLite, the authorizer is asked once for each prepare; a new one clears the cache. The
 * block's own SQL would meet it in SQLite, but the views that were merged are gone from that. */
static int check_access(struct block_cursor *cursor, struct translation *translation) {
  struct arena *arena = &cursor->arena;
  if (translation->authorized > ((struct typed_table *)cursor->base.pVtab)->planned)
    return SQLITE_OK;
  int status = authorizer_check(cursor->connection, translation->resolution, arena->error);
  translation->authorized = status == SQLITE_OK ? ++ticks : 0;
  if (status == SIEVE_DECLINED) {
    arena_check(arena, statement_check(cursor->connection, translation->sql, arena->error));
    if (translation->resolution->reads_view)
      fail_outdated(arena);
  }
  return status;
}

/* The reason is in the arena's error. It passes over the rows that the engine has given. */
static void fall_back(void *context) {
  struct block_cursor *cursor = context;
  struct connection *connection = cursor->connection;
  struct arena *arena = &cursor->arena;
  const struct block *block = cursor->binding->block;
  if (connection->offload == OFFLOAD_ALWAYS && cursor->required && block &&
      cursor->binding->reads_tables)
    arena_check(arena, refuse_fallback(arena->error));
  counter_add(COUNTER_FALLBACKS, 1);
  if (!report_add(&connection->profile, block ? "select" : "tail", "sqlite", "%s: %s",
                  block ? block->relations[0]->alias : "the statement", arena->error->message))
    arena_check(arena, error_no_memory(arena->error));
  if (block)
    fallback_open(&cursor->fallback, connection, arena, block, cursor->parameters);
  else
    fallback_open_sql(&cursor->fallback, connection, arena, cursor->binding->sql,
                      cursor->required ? REWRITE_REQUIRED_BLOCKS : REWRITE_BLOCKS,
                      cursor->parameters);
  int status = SQLITE_ROW;
  for (int64_t row = 0; row < cursor->rowid && status == SQLITE_ROW; row++)
    status = fallback_next(&cursor->fallback, arena->error);
  cursor->at_end = status != SQLITE_ROW;
  if (status != SQLITE_ROW && status != SQLITE_DONE)
    arena_check(arena, status);
}

static int start_derivation(struct block_cursor *cursor, const struct syntax *syntax) {
  struct connection *connection = cursor->connection;
  struct sheet *sheet;
  bool hands_over = sqlite3_value_int(cursor->arguments[ARGUMENT_FLAGS]) & CALL_HANDS_OVER &&
                    connection->sheet_taker && !*connection->sheet_taker;
  enum result_size *size = &cursor->translation->result_size;
  bool is_trial = *size == RESULT_MANY_ROWS && !hands_over && connection->offload != OFFLOAD_NEVER;
  bool strict = is_trial || (cursor->required && connection->offload == OFFLOAD_ALWAYS);
  int status = derive_sheet(statement_request(connection, NULL, cursor->parameters),
                            cursor->binding->derivation,
                            (strict ? DERIVE_STRICTLY : 0) | (hands_over ? DERIVE_EXACT_TYPES : 0),
                            &sheet, cursor->arena.error);
  if (status == SIEVE_DECLINED && is_trial)
    *size = RESULT_NEEDS_TAIL;
  if (status != SQLITE_OK)
    return status;
  arena_defer(&cursor->arena, store_release, sheet->store);
  cursor->sheet = sheet;
  cursor->at_end = sheet->rows == 0;
  if (hands_over && !*connection->sheet_taker) {
    store_retain(sheet->store);
    *connection->sheet_taker = sheet;
    cursor->at_end = true;
  }
  if (syntax->target && !cursor->at_end) {
    cursor->offer = offer_of(syntax, sheet);
    connection->offer = &cursor->offer;
  }
  return SQLITE_OK;
}

static int start_engine(struct block_cursor *cursor) {
  struct error *error = cursor->arena.error;
  struct engine_cursor *engine = NULL;
  int status =
      engine_open(statement_request(cursor->connection, cursor->binding->block, cursor->parameters),
                  &cursor->fallback.forecast, &engine, error);
  if (status != SQLITE_OK)
    return status;
  status = engine_next(engine, &cursor->row, error);
  cursor->at_end = status != SQLITE_ROW;
  if (status != SQLITE_ROW && status != SQLITE_DONE) {
    engine_close(engine);
    return status;
  }
  cursor->engine = engine;
  return SQLITE_OK;
}

static void start_run(void *context) {
  struct block_cursor *cursor = context;
  struct connection *connection = cursor->connection;
  struct arena *arena = &cursor->arena;
  const char *sql = (const char *)sqlite3_value_text(cursor->arguments[ARGUMENT_SQL]);
  if (!sql)
    arena_check(arena, error_no_memory(arena->error));
  struct translation *translation;
  arena_check(arena, translation_cache_get(connection, sql, false, &translation, arena->error));
  arena_defer(arena, translation_release, translation);
  const struct binding *binding = find_binding(cursor, translation);
  cursor->required = sqlite3_value_int(cursor->arguments[ARGUMENT_FLAGS]) & CALL_REQUIRED;
  cursor->changes = sqlite3_total_changes64(connection->db);
  cursor->state = transaction_state(connection);
  cursor->translation = translation;
  cursor->binding = binding;
  cursor->parameters = arguments_unpack(arena, cursor->arguments[ARGUMENT_PARAMETERS],
                                        translation->resolution->syntax->parameter_count);
  int status = check_access(cursor, translation);
  if (status == SQLITE_OK && connection->offload == OFFLOAD_NEVER && binding->block)
    status = error_set(arena->error, SIEVE_DECLINED, "offload is never");
  if (status == SQLITE_OK && !binding->reads_served)
    status = error_set(arena->error, SIEVE_DECLINED, "Sieve no longer holds its columns");
  if (status == SQLITE_OK)
    status = binding->block ? start_engine(cursor)
                            : start_derivation(cursor, translation->resolution->syntax);
  if (status == SIEVE_DECLINED)
    fall_back(cursor);
  else
    arena_check(arena, status);
}

static int run_nested(struct block_cursor *cursor, void (*work)(void *), struct error *error) {
  int status = nesting_enter(cursor->connection, error);
  if (status == SQLITE_OK) {
    cursor->connection->running_blocks++;
    source_tables_hold(cursor->connection);
    status = arena_run(&cursor->arena, work, cursor, error);
    source_tables_release(cursor->connection);
    cursor->connection->running_blocks--;
    nesting_leave(cursor->connection);
  }
  return status == SQLITE_OK ? SQLITE_OK : error_to_table(error, cursor->base.pVtab);
}

static int block_filter(sqlite3_vtab_cursor *base, int plan, const char *unused, int count,
                        sqlite3_value **arguments) {
  (void)plan, (void)unused, (void)count;
  struct block_cursor *cursor = (struct block_cursor *)base;
  end_run(cursor);
  cursor->arguments = arguments;
  cursor->rowid = 1;
  struct error error;
  return run_nested(cursor, start_run, &error);
}

/* SQLite can go on where the engine gave up, if it gives the very same rows. A hint may have taken
 * some away, or a write. */
static bool can_resume(const struct block_cursor *cursor) {
  const struct block *block = cursor->binding->block;
  return cursor->engine && engine_gave_up(cursor->engine) && !block->having &&
         (!block->limit || block->order_count == 0 || block->sorted) &&
         cursor->changes == sqlite3_total_changes64(cursor->connection->db) &&
         cursor->state == transaction_state(cursor->connection);
}

static void note_many_rows(const struct block_cursor *cursor) {
  struct translation *translation = cursor->translation;
  const struct select *select = translation->resolution->select;
  if (translation->result_size == RESULT_FEW_ROWS && !translation->resolution->syntax->target &&
      translation->candidates[select->cores[0]->number].binding == cursor->binding &&
      statement_gathers_rows(select))
    translation->result_size = RESULT_MANY_ROWS;
}

/* See rewrite/columns.h. */
static void pass_over_read_rows(struct block_cursor *cursor) {
  const struct row_reader *reader = cursor->connection->row_reader;
  const char *rewritten = cursor->translation->rewritten;
  if (reader && cursor->connection->running_blocks == 0 && rewritten &&
      strcmp(sqlite3_sql(reader->statement), rewritten) == 0)
    cursor->rowid += reader->read(reader->context, cursor->sheet, cursor->rowid - 1);
}

static int block_next(sqlite3_vtab_cursor *base) {
  struct block_cursor *cursor = (struct block_cursor *)base;
  struct connection *connection = cursor->connection;
  struct error error;
  cursor->rowid++;
  if (cursor->sheet) {
    pass_over_read_rows(cursor);
    cursor->at_end = cursor->rowid > cursor->sheet->rows;
    if (cursor->at_end || !cursor->offer.is_taken)
      withdraw_offer(cursor);
    return SQLITE_OK;
  }
  connection->running_blocks++;
  int status = cursor->engine ? engine_next(cursor->engine, &cursor->row, &error)
                              : fallback_next(&cursor->fallback, &error);
  connection->running_blocks--;
  cursor->at_end = status != SQLITE_ROW;
  if (cursor->engine && cursor->rowid == MANY_ROWS)
    note_many_rows(cursor);
  if (status == SQLITE_ROW || status == SQLITE_DONE)
    return SQLITE_OK;
  if (!can_resume(cursor))
    return error_to_table(&error, base->pVtab);
  engine_close(cursor->engine);
  cursor->engine = NULL;
  cursor->fallback.forecast = (struct forecast){0};
  return run_nested(cursor, fall_back, &error);
}

static int block_eof(sqlite3_vtab_cursor *base) {
  return ((struct block_cursor *)base)->at_end;
}

static int block_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
  const struct block_cursor *cursor = (struct block_cursor *)base;
  if (cursor->offer.is_taken || column >= cursor->binding->column_count)
    return SQLITE_OK;
  if (cursor->sheet) {
    struct value value = field_value(&cursor->sheet->fields[column], cursor->rowid - 1);
    value_result(context, &value);
  } else if (cursor->engine) {
    value_result(context, &cursor->row[column]);
  } else {
    fallback_column(&cursor->fallback, context, column);
  }
  return SQLITE_OK;
}

static int block_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
  *rowid = ((struct block_cursor *)base)->rowid;
  return SQLITE_OK;
}

static const sqlite3_module module = {
    .xConnect = typed_table_connect,
    .xBestIndex = block_best_index,
    .xDisconnect = typed_table_disconnect,
    .xOpen = block_open,
    .xClose = block_close,
    .xFilter = block_filter,
    .xNext = block_next,
    .xEof = block_eof,
    .xColumn = block_column,
    .xRowid = block_rowid,
};

static void mark_parameters(const char *sql, bool *used, int count) {
  for (struct token token = token_next(sql); token.kind != TOKEN_END;
       token = token_next(token.end)) {
    long number = token.kind == TOKEN_PARAMETER ? strtol(token.start + 1, NULL, 10) : 0;
    used[number <= count ? number : 0] = true;
  }
}

static void print_parameters(sqlite3_str *sql, struct arena *arena, const struct binding *binding,
                             int count) {
  bool *used = arena_array(arena, count + 1, sizeof *used);
  mark_parameters(binding->sql, used, count);
  mark_parameters(binding->hints, used, count);
  int *numbers = NULL, number_count = 0;
  for (int number = 1; number <= count; number++)
    if (used[number])
      ARENA_PUSH(arena, numbers, number_count, number);
  arguments_print(sql, numbers, number_count);
}

/* A block may have no outputs, but a table must have a column. */
const char *block_table_call(struct translation *translation, struct arena *arena,
                             const struct core *core, unsigned flags) {
  static const struct typed_family family = {"sieve_block", &module, OUTPUT_PREFIX, ARGUMENT_COUNT};
  static const struct column_type unused = {.declared = "", .affinity = AFFINITY_BLOB};
  int number = candidate_number(translation, core);
  const struct candidate *candidate = &translation->candidates[number];
  const struct binding *binding = candidate->binding;
  int count = binding->column_count;
  sqlite3_str *sql = arena_builder(arena);
  sqlite3_str_appendf(sql, "%s(%Q, %d, %lld, %d, ",
                      typed_table_name(translation->connection, arena, &family,
                                       count > 0 ? binding->types : &unused, count > 0 ? count : 1),
                      translation->sql, number, (long long)candidate->fingerprint, (int)flags);
  print_parameters(sql, arena, binding, translation->resolution->syntax->parameter_count);
  sqlite3_str_appendall(sql, ")");
  return arena_text(arena, sql);
}
