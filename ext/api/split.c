/* sieve_split and sieve_hash(), for running one query over many shards. */
#include "front/split.h"
#include "base/hash.h"
#include "host/system_table.h"
#include "register.h"
#include "rewrite/statement.h"

#include <math.h>

static void add_split(void *context) {
  struct system_table_scan *scan = context;
  struct split_steps split =
      split_query(scan->connection, scan->arena, (const char *)scan->arguments[0].bytes,
                  (const char *)scan->arguments[1].bytes);
  system_table_add(scan, (struct value[]){system_table_text(split.partial),
                                          system_table_text(split.merge),
                                          system_table_text(split.final)});
}

static void list_split(struct system_table_scan *scan) {
  struct arena *arena = scan->arena;
  if (scan->arguments[0].type != SQLITE_TEXT || scan->arguments[1].type != SQLITE_TEXT)
    arena_fail(arena, SQLITE_ERROR, "sieve_split takes the text of a SELECT and a table's name");
  sqlite3_stmt *statement;
  arena_check(arena,
              statement_prepare_plain(scan->connection, (const char *)scan->arguments[0].bytes,
                                      &statement, arena->error));
  sqlite3_finalize(statement);
  int status = arena_run(arena, add_split, scan, arena->error);
  if (status == SIEVE_DECLINED)
    arena_fail(arena, SQLITE_ERROR, "cannot split the query: %s", arena->error->message);
  arena_check(arena, status);
}

/* Ignores what NOCASE or RTRIM would: case, what follows a NUL, and spaces at the end. */
static struct hash hash_text(struct hash hash, const struct value *text) {
  uint32_t length = 0;
  while (length < text->length && text->bytes[length])
    length++;
  while (length > 0 && text->bytes[length - 1] == ' ')
    length--;
  unsigned char piece[256];
  for (uint32_t at = 0; at < length;) {
    size_t count = 0;
    for (; count < sizeof piece && at < length; at++)
      piece[count++] =
          text->bytes[at] | (text->bytes[at] >= 'A' && text->bytes[at] <= 'Z' ? 0x20 : 0);
    hash = hash_extend(hash, piece, count);
  }
  return hash;
}

/* Values that GROUP BY takes for equal get equal hashes. */
static void hash_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  struct hash hash = {0};
  for (int i = 0; i < count; i++) {
    struct value value;
    if (value_from_sqlite(arguments[i], &value) != SQLITE_OK) {
      sqlite3_result_error_nomem(context);
      return;
    }
    double number = value_is_number(&value) ? sqlite3_value_double(arguments[i]) + 0.0 : NAN;
    hash = hash_extend(hash, &number, sizeof number);
    if (value_has_bytes(&value))
      hash = hash_text(hash, &value);
  }
  sqlite3_result_int64(context, (int64_t)(hash.low >> 1));
}

int split_register(struct connection *connection) {
  static const struct system_table table = {
      .name = "sieve_split",
      .columns = "partial TEXT, merge TEXT, final TEXT, sql HIDDEN, sharded HIDDEN",
      .column_count = 3,
      .argument_count = 2,
      .direct_only = true,
      .fill = list_split};
  int status = system_table_register(connection, &table);
  return status == SQLITE_OK
             ? connection_add_function(connection, "sieve_hash", -1,
                                       SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY, hash_function)
             : status;
}
