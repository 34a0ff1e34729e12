#include "rewrite/arguments.h"

#include "base/buffer.h"

#include <math.h>

enum {
  PAIRS_PER_CALL = 50 /* SQLite allows a function 127 arguments */
};

/* A pack is a run of these, each followed by its text or blob. It never leaves the process. */
struct entry {
  int32_t number, type;
  int64_t payload; /* the bits of a number, or a length */
};

static void pack_value(struct buffer *pack, int number, const struct value *value) {
  struct entry entry = {number, value->type,
                        value_is_number(value) ? value->integer : value->length};
  if (number != 0)
    buffer_append(pack, &entry, sizeof entry);
  if (value_has_bytes(value))
    buffer_append(pack, value->bytes, value->length);
}

static void pack_arguments(sqlite3_context *context, int count, sqlite3_value **arguments) {
  struct buffer pack = {0};
  for (int i = 0; i + 1 < count; i += 2) {
    struct value value;
    if (value_from_sqlite(arguments[i + 1], &value) == SQLITE_OK)
      pack_value(&pack, sqlite3_value_int(arguments[i]), &value);
    else
      pack.failed = true;
  }
  if (pack.failed)
    sqlite3_result_error_nomem(context);
  else
    sqlite3_result_blob64(context, pack.bytes, pack.length, SQLITE_TRANSIENT);
  buffer_free(&pack);
}

int arguments_register(struct connection *connection) {
  return connection_add_function(connection, "sieve_arguments", -1,
                                 SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY, pack_arguments);
}

void arguments_print(sqlite3_str *sql, const int *numbers, int count) {
  int share = (count + PAIRS_PER_CALL - 1) / PAIRS_PER_CALL;
  sqlite3_str_appendall(sql, count > 0 ? "sieve_arguments(" : "x''");
  for (int i = 0; i < count; i += share) {
    sqlite3_str_appendall(sql, i > 0 ? ", " : "");
    if (share == 1) {
      sqlite3_str_appendf(sql, "%d, ?%d", numbers[i], numbers[i]);
    } else {
      sqlite3_str_appendall(sql, "0, ");
      arguments_print(sql, numbers + i, share < count - i ? share : count - i);
    }
  }
  sqlite3_str_appendall(sql, count > 0 ? ")" : "");
}

static bool is_valid(const struct entry *entry, int count, size_t room) {
  double real;
  memcpy(&real, &entry->payload, sizeof real);
  bool bytes = entry->type == SQLITE_TEXT || entry->type == SQLITE_BLOB;
  return entry->number >= 1 && entry->number <= count && entry->type >= SQLITE_INTEGER &&
         entry->type <= SQLITE_NULL && (!bytes || (uint64_t)entry->payload <= room) &&
         (entry->type != SQLITE_FLOAT || !isnan(real));
}

struct parameters arguments_unpack(struct arena *arena, sqlite3_value *pack, int count) {
  struct value *values = arena_array(arena, count, sizeof *values), whole;
  for (int i = 0; i < count; i++)
    values[i] = value_null();
  if (value_from_sqlite(pack, &whole) != SQLITE_OK)
    arena_check(arena, error_no_memory(arena->error));
  for (size_t at = 0; at < whole.length;) {
    struct entry entry = {0};
    if (whole.length - at >= sizeof entry)
      memcpy(&entry, whole.bytes + at, sizeof entry);
    at += sizeof entry;
    if (!is_valid(&entry, count, whole.length - at))
      arena_fail(arena, SQLITE_ERROR, "a block's parameters did not come from sieve_arguments()");
    struct value *value = &values[entry.number - 1];
    *value = (struct value){.type = entry.type, .integer = entry.payload};
    if (value_has_bytes(value)) {
      value->length = (uint32_t)entry.payload;
      value->bytes = (const unsigned char *)arena_copy(arena, whole.bytes + at, value->length);
      at += value->length;
    }
  }
  return (struct parameters){values, count};
}
