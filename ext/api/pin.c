/* sieve_pin(table, column) and sieve_unpin(table, column). A pin is a reference to the buffers of a
 * column's present rows, and the cache evicts no buffer that has one. */
#include "column/catalog.h"
#include "exec/resident.h"
#include "exec/upload.h"
#include "exec/way.h"
#include "host/options.h"
#include "host/table_name.h"
#include "register.h"

struct pin {
  struct hash table, column; /* of their names */
  struct device_buffer *buffer;
  size_t bytes;
};

struct pinning {
  struct call *call;
  const char *schema, *name, *column; /* no column for all */
  struct hash table;
  struct queue *queue;
  struct buffer *taken; /* the new pins, until all are there */
};

static struct hash hash_name(struct arena *arena, const char *name) {
  char *lower = arena_copy(arena, name, strlen(name));
  for (char *at = lower; *at; at++)
    *at = (char)(*at >= 'A' && *at <= 'Z' ? *at | 0x20 : *at);
  return hash_bytes(lower, strlen(lower));
}

/* Releases the pins of a table, or of one column of it, or with no table all. Returns their bytes.
 */
static int64_t release_pins(struct buffer *list, const struct hash *table,
                            const struct hash *column) {
  struct pin *pins = (struct pin *)list->bytes;
  size_t kept = 0, bytes = 0;
  for (size_t i = 0; i < list->length / sizeof *pins; i++) {
    if ((table && !hash_equal(pins[i].table, *table)) ||
        (column && !hash_equal(pins[i].column, *column))) {
      pins[kept++] = pins[i];
    } else {
      bytes += pins[i].bytes;
      device_buffer_release(pins[i].buffer);
    }
  }
  list->length = kept * sizeof *pins;
  return (int64_t)bytes;
}

static void free_pins(void *list) {
  release_pins(list, NULL, NULL);
  buffer_free(list);
}

static int64_t release_named(const struct pinning *pinning) {
  struct hash column = hash_name(&pinning->call->arena, pinning->column ? pinning->column : "");
  return release_pins(&pinning->call->connection->pins, &pinning->table,
                      pinning->column ? &column : NULL);
}

/* A table that was dropped can still be unpinned, so a pin goes by the name as it was given. */
static struct pinning pinning_of(struct call *call) {
  struct arena *arena = &call->arena;
  struct pinning pinning = {call,
                            .name = argument_text(arena, call->arguments[0], "the table's name")};
  if (call->count > 1)
    pinning.column = argument_text(arena, call->arguments[1], "the column's name");
  pinning.table = hash_name(arena, pinning.name);
  return pinning;
}

static int64_t pin_column(struct pinning *pinning, struct source *source, int column,
                          const char *name) {
  struct arena *arena = &pinning->call->arena;
  const struct layout *layout;
  const struct batch *batches;
  int count = 0;
  arena_check(arena, layout_open(source, column, FORM_NATURAL, INT32_MAX, &layout, arena->error));
  arena_check(arena,
              batch_divide(source, source->connection->batch_rows, &batches, &count, arena->error));
  int64_t bytes = 0;
  for (int i = 0; i < count; i++) {
    struct pin pin = {pinning->table, hash_name(arena, name), NULL, 0};
    arena_check(arena, upload_size(&(struct upload){pinning->queue, source, &batches[i], layout},
                                   &pin.bytes, arena->error));
    int status =
        resident_column(pinning->queue, source, &batches[i], layout, &pin.buffer, arena->error);
    if (status == DEVICE_FULL)
      arena_fail(arena, SQLITE_ERROR,
                 "the column %s does not fit the device; pin fewer, or raise device_memory", name);
    arena_check(arena, status);
    buffer_append(pinning->taken, &pin, sizeof pin);
    if (pinning->taken->failed) {
      device_buffer_release(pin.buffer);
      arena_fail(arena, SQLITE_NOMEM, "out of memory");
    }
    bytes += (int64_t)pin.bytes;
  }
  return bytes;
}

static void release_tables(void *connection) {
  source_tables_release(connection);
}

static void finish_source(void *source) {
  source_finish(source);
  source_release(source);
}

static int64_t pin_tables(struct pinning *pinning) {
  struct connection *connection = pinning->call->connection;
  struct arena *arena = &pinning->call->arena;
  struct source_table *table;
  int64_t bytes = 0;
  int choice = 0, found = 0;
  for (; (table = catalog_find(connection, pinning->schema, pinning->name, choice)); choice++) {
    struct source *source = NULL;
    arena_check(arena, table->open(table, &source, arena->error));
    arena_defer(arena, finish_source, source);
    for (int i = 0; i < table->column_count; i++) {
      if (pinning->column && sqlite3_stricmp(table->columns[i].name, pinning->column) != 0)
        continue;
      bytes += pin_column(pinning, source, i, table->columns[i].name);
      found++;
    }
  }
  arena_check(arena, catalog_check(connection, arena->error));
  if (choice == 0)
    arena_fail(arena, SQLITE_ERROR, "%s is not a sieve table, and has no sieve_index",
               pinning->name);
  if (found == 0)
    arena_fail(arena, SQLITE_ERROR, "Sieve holds no column %s of %s", pinning->column,
               pinning->name);
  return bytes;
}

static int64_t pin(struct call *call) {
  struct arena *arena = &call->arena;
  struct connection *connection = call->connection;
  struct pinning pinning = pinning_of(call);
  arena_check(arena, find_named_table(connection, pinning.name, &pinning.schema, &pinning.name,
                                      arena->error));
  struct way way = way_allowed(connection, false, arena->error);
  arena_check(arena, way.venue == VENUE_NONE ? SIEVE_DECLINED : SQLITE_OK);
  pinning.queue = way_open_queue(arena, way.venue, connection_interrupt(connection));
  if (way.compile != COMPILE_ALWAYS)
    way_prepare(arena, pinning.queue, false);
  pinning.taken = ARENA_NEW(arena, struct buffer);
  arena_defer(arena, free_pins, pinning.taken);
  source_tables_hold(connection);
  arena_defer(arena, release_tables, connection);
  release_named(&pinning);
  int64_t bytes = pin_tables(&pinning);
  if (way.compile != COMPILE_ALWAYS)
    way_prepare(arena, pinning.queue, true);
  buffer_append(&connection->pins, pinning.taken->bytes, pinning.taken->length);
  if (connection->pins.failed) {
    connection->pins.failed = false;
    arena_fail(arena, SQLITE_NOMEM, "out of memory");
  }
  pinning.taken->length = 0;
  return bytes;
}

static int64_t unpin(struct call *call) {
  struct pinning pinning = pinning_of(call);
  return release_named(&pinning);
}

static void pin_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  call_run(context, "sieve_pin", count, arguments, pin);
}

static void unpin_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  call_run(context, "sieve_unpin", count, arguments, unpin);
}

static void free_pins_at_close(void *pointer) {
  struct connection *connection = pointer;
  arena_defer(&connection->lasting, free_pins, &connection->pins);
}

int pin_register(struct connection *connection) {
  struct error error;
  int status = arena_run(&connection->lasting, free_pins_at_close, connection, &error);
  for (int i = 0; i < 4 && status == SQLITE_OK; i++)
    status = connection_add_function(connection, i < 2 ? "sieve_pin" : "sieve_unpin", 1 + i % 2,
                                     SQLITE_DIRECTONLY, i < 2 ? pin_function : unpin_function);
  return status;
}
