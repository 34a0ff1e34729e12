#include "rewrite/translation_cache.h"

#include "front/token.h"
#include "host/deserialize.h"
#include "host/eponymous.h"
#include "host/transaction.h"

#include <stdlib.h>
#include <string.h>

enum {
  CACHED_STATEMENTS = 256,
  CACHED_SQL_BYTES = 256 * 1024 /* the latest statement stays even if it is longer */
};

struct translation_cache {
  sqlite3_vtab base;
  struct connection *connection;
  struct schema *schema;
  int64_t images;                                 /* of the connection, when the schema was read */
  struct translation *entries[CACHED_STATEMENTS]; /* the most recently used first */
  int count;
  const struct error *raised;
};

static void clear(struct translation_cache *cache) {
  while (cache->count > 0)
    translation_release(cache->entries[--cache->count]);
  schema_release(cache->schema);
  cache->schema = NULL;
}

static int cache_connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                         sqlite3_vtab **result, char **message) {
  (void)db, (void)count, (void)arguments;
  struct connection *connection = eponymous_connect(context, NULL);
  int status =
      eponymous_connect_owner(connection, sizeof(struct translation_cache), result, message);
  if (status != SQLITE_OK)
    return status;
  struct translation_cache *cache = (struct translation_cache *)*result;
  cache->connection = connection;
  cache->images = connection->images;
  connection->translations = cache;
  return SQLITE_OK;
}

static int cache_disconnect(sqlite3_vtab *base) {
  struct translation_cache *cache = (struct translation_cache *)base;
  if (cache->connection->translations == cache)
    cache->connection->translations = NULL;
  clear(cache);
  free(cache);
  return SQLITE_OK;
}

static int cache_best_index(sqlite3_vtab *base, sqlite3_index_info *index) {
  (void)index;
  const struct error *raised = ((struct translation_cache *)base)->raised;
  return raised ? error_to_table(raised, base) : SQLITE_OK;
}

static int cache_open(sqlite3_vtab *base, sqlite3_vtab_cursor **result) {
  (void)result;
  struct error error;
  error_set(&error, SQLITE_ERROR, "sieve_plans is for Sieve's own use");
  return error_to_table(&error, base);
}

int translation_cache_register(struct connection *connection) {
  static const sqlite3_module module = {.xConnect = cache_connect,
                                        .xBestIndex = cache_best_index,
                                        .xDisconnect = cache_disconnect,
                                        .xOpen = cache_open};
  return eponymous_add(connection, "sieve_plans", &module, NULL, 0);
}

void translation_cache_clear(struct connection *connection) {
  if (connection->translations)
    clear(connection->translations);
}

bool may_hold_select(const char *sql) {
  struct token token = token_next(sql);
  if (token_is_among(token, "SELECT VALUES"))
    return true;
  if (token_is(token, "WITH")) { /* the verb follows the last CTE */
    for (int open = 0; token.kind != TOKEN_END &&
                       (open > 0 || !token_is_among(token, "SELECT VALUES INSERT UPDATE DELETE"));
         token = token_next(token.end))
      open += token_is(token, "(") - token_is(token, ")");
    return !token_is_among(token, "UPDATE DELETE");
  }
  if (token_is(token, "CREATE")) {
    token = token_next(token.end);
    if (token_is_among(token, "TEMP TEMPORARY"))
      token = token_next(token.end);
    if (!token_is(token, "TABLE"))
      return false;
  } else if (!token_is_among(token, "INSERT REPLACE")) {
    return false;
  }
  if (!strcasestr(token.end, "select"))
    return false;
  while (token.kind != TOKEN_END && !token_is_among(token, "SELECT ;"))
    token = token_next(token.end);
  return token_is(token, "SELECT");
}

int statement_check(struct connection *connection, const char *sql, struct error *error) {
  if (!may_hold_select(sql))
    return error_set(error, SQLITE_ERROR, "the statement has no SELECT");
  sqlite3_stmt *statement;
  int status = sqlite3_prepare_v2(connection->db, sql, -1, &statement, NULL);
  if (status != SQLITE_OK)
    return connection_error(connection, status, error);
  sqlite3_finalize(statement);
  return SQLITE_OK;
}

/* No statement that the schema holds would show that a database was replaced. */
static void notice_images(struct connection *connection) {
  deserialize_notice(connection);
  struct translation_cache *cache = connection->translations;
  if (cache && cache->images != connection->images) {
    clear(cache);
    cache->images = connection->images;
  }
}

static int open_cache(struct connection *connection, struct error *error) {
  notice_images(connection);
  if (!connection->translations) {
    int status = statement_check(connection, "SELECT 1 FROM main.sieve_plans", error);
    if (!connection->translations)
      return status != SQLITE_OK
                 ? status
                 : error_set(error, SQLITE_ERROR, "a table has the reserved name sieve_plans");
  }
  struct translation_cache *cache = connection->translations;
  unsigned state = transaction_state(connection);
  if (cache->schema && !schema_is_current(cache->schema))
    clear(cache);
  if (!cache->schema && !(cache->schema = schema_create(connection)))
    return error_no_memory(error);
  return transaction_confirm(connection, state, SQLITE_OK, error);
}

int translation_cache_raise(struct connection *connection, const struct error *error) {
  struct error ignored;
  if (connection->translations) {
    connection->translations->raised = error;
    int status = statement_check(connection, "SELECT 1 FROM main.sieve_plans", &ignored);
    connection->translations->raised = NULL;
    (void)status;
  }
  return error->code;
}

/* Moves the first `count` entries one place back, and puts `translation` before them. */
static void put_first(struct translation_cache *cache, struct translation *translation, int count) {
  memmove((void *)(cache->entries + 1), (void *)cache->entries, count * sizeof *cache->entries);
  cache->entries[0] = translation;
}

static void add(struct translation_cache *cache, struct translation *translation) {
  int kept = 0;
  for (size_t bytes = translation->length; kept < cache->count && kept < CACHED_STATEMENTS - 1;
       kept++)
    if ((bytes += cache->entries[kept]->length) > CACHED_SQL_BYTES)
      break;
  while (cache->count > kept)
    translation_release(cache->entries[--cache->count]);
  put_first(cache, translation_retain(translation), cache->count++);
}

/* The number of the entry for `sql`, or -1. White space may follow its semicolon. */
static int find(const struct translation_cache *cache, const char *sql) {
  size_t length = strlen(sql);
  for (int i = 0; cache && i < cache->count; i++) {
    const struct translation *entry = cache->entries[i];
    size_t end = entry->length;
    if (end > length || (end < length && entry->sql[end - 1] != ';') ||
        memcmp(entry->sql, sql, end) != 0)
      continue;
    while (is_space_byte(sql[end]))
      end++;
    if (end == length)
      return i;
  }
  return -1;
}

struct translation *translation_cache_find(struct connection *connection, const char *sql) {
  notice_images(connection);
  struct translation_cache *cache = connection->translations;
  int found = find(cache, sql);
  if (found < 0 || !cache->entries[found]->rewritten || !schema_is_current(cache->schema))
    return NULL;
  put_first(cache, cache->entries[found], found);
  return translation_retain(cache->entries[0]);
}

int translation_cache_get(struct connection *connection, const char *sql, bool accepted,
                          struct translation **result, struct error *error) {
  int status = open_cache(connection, error);
  if (status != SQLITE_OK)
    return status;
  struct translation_cache *cache = connection->translations;
  int found = find(cache, sql);
  if (found >= 0) {
    put_first(cache, *result = translation_retain(cache->entries[found]), found);
    return SQLITE_OK;
  }
  /* Connecting a sieve_view comes back here, and may clear the cache. */
  struct schema *schema = schema_retain(cache->schema);
  if (accepted || (status = statement_check(connection, sql, error)) == SQLITE_OK)
    status = translation_create(connection, schema, sql, result, error);
  if (status == SQLITE_OK && schema == cache->schema)
    add(cache, *result);
  schema_release(schema);
  return status;
}
