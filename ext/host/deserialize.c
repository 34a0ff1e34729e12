/* An image has a limit on its size, which no other kind of database has, and which each new image
 * gets afresh. It holds whole pages, so the limit's lowest bits are free to mark one that Sieve has
 * seen. */
#include "host/deserialize.h"

#include "host/eponymous.h"

enum {
  SMALLEST_PAGE = 512,
  MARK = 347
};

static bool is_new_image(sqlite3 *db, const char *schema) {
  sqlite3_int64 limit = -1;
  if (sqlite3_file_control(db, schema, SQLITE_FCNTL_SIZE_LIMIT, &limit) != SQLITE_OK || limit < 0 ||
      limit % SMALLEST_PAGE == MARK)
    return false;
  limit += MARK - limit % SMALLEST_PAGE;
  sqlite3_file_control(db, schema, SQLITE_FCNTL_SIZE_LIMIT, &limit);
  return true;
}

/* SQLite disconnects old tables at the next prepare, and 3.40 then aborts statements that are
 * running, so that must not be left for one to start. */
static void forget_main(struct connection *connection) {
  connection->main_images++;
  connection->known_utf8 = false;
  eponymous_renew(connection);
  /* An index reads this function of SQLite's, which SQLite registers again when it is named. */
  sqlite3_create_module(connection->db, "pragma_index_list", NULL, NULL);
  sqlite3_stmt *nothing = NULL;
  sqlite3_prepare_v2(connection->db, "", 0, &nothing, NULL);
}

void deserialize_notice(struct connection *connection) {
  bool main_is_new = is_new_image(connection->db, NULL), any_is_new = main_is_new;
  const char *schema;
  for (int i = 2; (schema = sqlite3_db_name(connection->db, i)); i++) /* temp cannot be replaced */
    any_is_new |= is_new_image(connection->db, schema);
  if (!any_is_new)
    return;
  connection->images++;
  connection->tables_removed++;
  buffer_free(&connection->written_tables);
  if (main_is_new)
    forget_main(connection);
}
