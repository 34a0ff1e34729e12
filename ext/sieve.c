/* The entry point: registers every function and module with a connection. */
#include "sieve.h"

#include "api/prepare.h"
#include "device/device.h"
#include "host/connection.h"
#include "host/unsound_plans.h"
#include "index/index.h"
#include "index/upkeep.h"
#include "register.h"
#include "vtab/table.h"

#include <stddef.h>

SQLITE_EXTENSION_INIT1

enum {
  OLDEST_SQLITE = 3040000
};

static int (*const registrations[])(struct connection *) = {
    config_register,
    inspect_register,
    table_register,
    maintenance_register,
    arrow_register,
    export_register,
    import_register,
    index_handle_register,
    unnamed_indexes_register,
    columns_register,
    decompose_register,
    parquet_table_register,
    query_register,
    bounds_register,
    rewriting_register,
    prepare_register,
    aggregates_register,
    gathered_register,
    split_register,
    pin_register,
    operators_register,
    sums_register,
    upkeep_register,
    describe_register,
    indexing_register,
    alter_register,
    advise_register,
    pickle_register,
    NULL,
};

/* The table of functions is one global, which other threads may be using, so it is set only once.
 */
static bool adopt_api(const sqlite3_api_routines *api) {
  const sqlite3_api_routines *known = __atomic_load_n(&sqlite3_api, __ATOMIC_ACQUIRE);
  if (!known && __atomic_compare_exchange_n(&sqlite3_api, &known, api, false, __ATOMIC_ACQ_REL,
                                            __ATOMIC_ACQUIRE))
    return true;
  return known->libversion_number == api->libversion_number;
}

int sqlite3_sieve_init(sqlite3 *db, char **message, const sqlite3_api_routines *api) {
  if (!adopt_api(api)) {
    *message = api->mprintf("Sieve already serves another copy of SQLite in this process; load a "
                            "copy of sieve.so under another name for this one");
    return SQLITE_ERROR;
  }
  if (sqlite3_libversion_number() < OLDEST_SQLITE) {
    *message =
        sqlite3_mprintf("Sieve needs SQLite 3.40 or later, and this is %s", sqlite3_libversion());
    return SQLITE_ERROR;
  }
  if (registered_connection(db)) /* loading again must not orphan the connected tables */
    return SQLITE_OK;
  device_guard_exit();
  seek_scans_disable(db);
  struct connection *connection = connection_create(db);
  if (!connection)
    return SQLITE_NOMEM;
  int status = SQLITE_OK;
  for (int i = 0; registrations[i] && status == SQLITE_OK; i++)
    status = registrations[i](connection);
  connection_release(connection);
  return status;
}

static _Thread_local bool kernels_permitted;

void sieve_kernels_permit(int permitted) {
  kernels_permitted = permitted;
}

/* SQL's load_extension() could name this entry point, and so switch kernels on by itself. It always
 * runs inside a statement, which an application's own call has no need to. */
static bool is_inside_statement(sqlite3 *db) {
  for (sqlite3_stmt *each = sqlite3_next_stmt(db, NULL); each; each = sqlite3_next_stmt(db, each))
    if (sqlite3_stmt_busy(each))
      return true;
  return false;
}

int sqlite3_sieve_kernels_init(sqlite3 *db, char **message, const sqlite3_api_routines *api) {
  SQLITE_EXTENSION_INIT2(api)
  if (!kernels_permitted && is_inside_statement(db)) {
    *message = sqlite3_mprintf("kernels cannot be switched on while a statement runs; use .load or "
                               "sqlite3_load_extension(), not SQL");
    return SQLITE_ERROR;
  }
  int status = sqlite3_sieve_init(db, message, api);
  return status == SQLITE_OK ? define_register(registered_connection(db)) : status;
}
