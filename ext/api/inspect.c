/* Looking inside: sieve_devices, sieve_stats, sieve_profile and sieve_version(). */
#include "base/counters.h"
#include "base/system.h"
#include "device/builtin.h"
#include "device/choice.h"
#include "host/system_table.h"
#include "register.h"

static void list_stats(struct system_table_scan *scan) {
  for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
    system_table_add(scan, (struct value[]){system_table_text(counter_name(counter)),
                                            value_integer(counter_value(counter))});
}

static struct value if_known(int64_t amount) {
  return amount < 0 ? value_null() : value_integer(amount);
}

static void list_profile(struct system_table_scan *scan) {
  const struct report *profile = &scan->connection->profile;
  for (int i = 0; i < profile->count; i++) {
    const struct report_step *step = &profile->steps[i];
    struct value time = step->seconds < 0 ? value_null() : value_real(step->seconds * 1e3);
    system_table_add(
        scan, (struct value[]){value_integer(i + 1), system_table_text(step->operation),
                               system_table_text(step->place), system_table_text(step->detail),
                               time, if_known(step->rows), if_known(step->bytes)});
  }
}

static const char *device_note(const struct device_facts *facts) {
  if (facts->unfit)
    return facts->unfit;
  return facts->traits.fp64 ? NULL
                            : "it lacks fp64, so reals are slower, and not for your own kernels";
}

static void list_device(struct system_table_scan *scan, const struct device_facts *facts,
                        bool chosen) {
  const char *kind = facts->traits.builtin ? "builtin"
                     : facts->is_gpu       ? "gpu"
                     : facts->is_cpu       ? "cpu"
                                           : "other";
  system_table_add(
      scan, (struct value[]){
                system_table_text(facts->name), system_table_text(kind), value_integer(chosen),
                system_table_text(facts->platform), system_table_text(facts->driver),
                value_integer(facts->traits.compute_units),
                value_integer((int64_t)facts->memory_bytes), value_integer(facts->traits.fp64),
                value_integer(facts->traits.atomics64), system_table_text(device_note(facts))});
}

enum {
  DEVICE_COLUMNS = 10
};

/* A last row without a name says why some device is missing, or why none is chosen. */
static void list_devices(struct system_table_scan *scan) {
  struct survey *survey = ARENA_NEW(scan->arena, struct survey);
  int chosen;
  arena_check(scan->arena, device_list(connection_interrupt(scan->connection), survey, &chosen,
                                       scan->arena->error));
  for (int i = 0; i < survey->count; i++)
    list_device(scan, &survey->devices[i], i == chosen);
  struct device_facts builtin = builtin_device()->facts;
  builtin.traits = builtin_traits();
  builtin.memory_bytes = system_memory_bytes();
  list_device(scan, &builtin, chosen < 0 && builtin_use() == BUILTIN_FREELY);
  if (!*survey->missing.message)
    return;
  struct value row[DEVICE_COLUMNS];
  for (int i = 0; i < DEVICE_COLUMNS; i++)
    row[i] = value_null();
  row[2] = value_integer(0);
  row[DEVICE_COLUMNS - 1] = system_table_text(survey->missing.message);
  system_table_add(scan, row);
}

static const struct system_table tables[] = {
    {.name = "sieve_devices",
     .columns = "name TEXT, kind TEXT, chosen INTEGER, platform TEXT, driver TEXT, "
                "compute_units INTEGER, memory_bytes INTEGER, fp64 INTEGER, atomics64 INTEGER, "
                "note TEXT",
     .column_count = DEVICE_COLUMNS,
     .direct_only = true,
     .fill = list_devices},
    {.name = "sieve_stats",
     .columns = "name TEXT, value INTEGER",
     .column_count = 2,
     .fill = list_stats},
    {.name = "sieve_profile",
     .columns = "step INTEGER, operation TEXT, place TEXT, detail TEXT, milliseconds REAL, "
                "rows INTEGER, bytes INTEGER",
     .column_count = 7,
     .direct_only = true,
     .fill = list_profile},
};

static void version(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count, (void)arguments;
  sqlite3_result_text(context, PACKAGE_VERSION, -1, SQLITE_STATIC);
}

int inspect_register(struct connection *connection) {
  int status = connection_add_function(connection, "sieve_version", 0, SQLITE_INNOCUOUS, version);
  for (int i = 0; i < COUNT_OF(tables) && status == SQLITE_OK; i++)
    status = system_table_register(connection, &tables[i]);
  return status;
}
