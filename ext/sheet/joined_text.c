#include "sheet/joined_text.h"

#include "base/buffer.h"
#include "base/parallel.h"
#include "plan/scalar/evaluate.h"

#include <string.h>

enum {
  SLICES = 64 /* of the groups, each with a buffer of its own */
};

struct joining {
  struct field argument;
  struct value separator;
  size_t limit;
  const uint32_t *ordered, *starts;
  int64_t groups;
  struct value *texts; /* of each group */
  struct buffer *buffers;
};

static const struct value *as_texts(struct store *store, const struct value *values,
                                    int64_t count) {
  struct axis axis = {values, count, {.affinity = AFFINITY_BLOB}};
  return evaluate_over(&store->evaluator, "c0 || ''", &axis, 1);
}

/* Only SQLite knows how it writes a real. Its texts last as long as the derivation runs. */
static struct field without_reals(struct site *host, const struct field *field, int64_t rows) {
  if (!(field->layout.types & 1U << SQLITE_FLOAT))
    return field_copy(host, host, field, rows);
  struct field listed = field_listed(host, field, rows);
  field_drop_unused(host, &listed, rows, true);
  listed.layout.values =
      as_texts(host->store, listed.layout.values, (int64_t)listed.layout.high + 1);
  return listed;
}

static void append_integer(struct buffer *text, int64_t integer) {
  char digits[20], *end = digits + sizeof digits, *first = end;
  uint64_t rest = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
  do
    *--first = (char)('0' + rest % 10);
  while (rest /= 10);
  if (integer < 0)
    *--first = '-';
  buffer_append(text, first, (size_t)(end - first));
}

/* False if SQLite's versions differ on it. */
static bool join_group(const struct joining *joining, int64_t group, struct buffer *text) {
  size_t start = text->length;
  bool is_first = true;
  for (uint32_t place = joining->starts[group];
       place < joining->starts[group + 1] && text->length - start < joining->limit; place++) {
    struct value value = field_value(&joining->argument, joining->ordered[place]);
    if (value.type == SQLITE_NULL)
      continue;
    if (!is_first && joining->separator.type != SQLITE_NULL)
      buffer_append(text, joining->separator.bytes, joining->separator.length);
    if (value.type == SQLITE_INTEGER)
      append_integer(text, value.integer);
    else
      buffer_append(text, value.bytes, value.length);
    is_first = false;
  }
  size_t length = text->length - start;
  joining->texts[group] = is_first ? value_null() : value_text(NULL, (uint32_t)length);
  return is_first || text->failed ||
         (length > 0 && length < joining->limit && !memchr(text->bytes + start, 0, length));
}

static int join_slice(void *context, int64_t slice, int worker, struct error *error) {
  (void)worker;
  const struct joining *joining = context;
  struct buffer *text = &joining->buffers[slice];
  int64_t first = joining->groups * slice / SLICES, end = joining->groups * (slice + 1) / SLICES;
  for (int64_t group = first; group < end; group++)
    if (!join_group(joining, group, text))
      return error_set(error, SIEVE_DECLINED,
                       "SQLite's versions differ on joined text that is empty, huge or has NULs");
  if (text->failed)
    return error_no_memory(error);
  size_t at = 0;
  for (struct value *value = joining->texts + first; value < joining->texts + end; value++)
    if (value->type != SQLITE_NULL) {
      value->bytes = text->bytes + at;
      at += value->length;
    }
  return SQLITE_OK;
}

static void free_buffers(void *buffers) {
  for (int i = 0; i < SLICES; i++)
    buffer_free((struct buffer *)buffers + i);
}

struct field joined_texts(const struct sheet *rows, const struct sheet_call *call,
                          const uint32_t *ordered, const uint32_t *starts, int64_t groups) {
  struct store *store = rows->store;
  struct arena *arena = &store->arena;
  sqlite3 *db = store->evaluator.request.connection->db;
  struct value separator =
      call->constant ? evaluate_constant(&store->evaluator, call->constant) : value_text(",", 1);
  struct value *list = list_create(store, groups + 1);
  struct joining joining = {without_reals(rows->site, &rows->fields[call->argument], rows->rows),
                            value_is_number(&separator) ? *as_texts(store, &separator, 1)
                                                        : separator,
                            (size_t)sqlite3_limit(db, SQLITE_LIMIT_LENGTH, -1),
                            ordered,
                            starts,
                            groups,
                            list + 1,
                            arena_array(arena, SLICES, sizeof(struct buffer))};
  arena_defer(arena, free_buffers, joining.buffers);
  arena_check(arena, parallel_for(SLICES, join_slice, &joining, arena->error));
  field_free(rows->site, joining.argument);
  return field_of_rows(rows->site, list, groups);
}
