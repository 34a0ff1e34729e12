#include "api/inspect.h"

#include "api/listing.h"
#include "base/counters.h"

static void list_stats(struct listing_scan *scan) {
  for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
    listing_add(scan, (struct value[]){listing_text(counter_name(counter)),
                                       value_integer(counter_value(counter))});
}

static struct value if_known(int64_t amount) {
  return amount < 0 ? value_null() : value_integer(amount);
}

static void list_profile(struct listing_scan *scan) {
  const struct report *profile = &scan->connection->profile;
  for (int i = 0; i < profile->count; i++) {
    const struct report_step *step = &profile->steps[i];
    struct value time = step->seconds < 0 ? value_null() : value_real(step->seconds * 1e3);
    listing_add(scan, (struct value[]){value_integer(i + 1), listing_text(step->operation),
                                       listing_text(step->place), listing_text(step->detail), time,
                                       if_known(step->rows), if_known(step->bytes)});
  }
}

static const struct listing listings[] = {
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
  for (int i = 0; i < COUNT_OF(listings) && status == SQLITE_OK; i++)
    status = listing_register(connection, &listings[i]);
  return status;
}
