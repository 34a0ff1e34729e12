/* A connection's recent translations, by their text.
 *
 * They hold prepared statements, and sqlite3_close() refuses a connection that has any. But it
 * first disconnects the virtual tables, so an empty one, sieve_plans, owns the cache. */
#ifndef SIEVE_REWRITE_TRANSLATION_CACHE_H
#define SIEVE_REWRITE_TRANSLATION_CACHE_H

#include "rewrite/translation.h"

MUST_USE int translation_cache_register(struct connection *connection);

/* A new reference to the translation of `sql` for the schema as it is now. Unless SQLite has just
 * `accepted` the text, it is asked to before a translation is made. */
MUST_USE int translation_cache_get(struct connection *connection, const char *sql, bool accepted,
                                   struct translation **result, struct error *error);

/* The same if the text has been rewritten since the schema last changed, and else NULL. */
struct translation *translation_cache_find(struct connection *connection, const char *sql);

/* Makes this what sqlite3_errmsg() says, by failing a statement with it. Returns its code. */
int translation_cache_raise(struct connection *connection, const struct error *error);

/* SQLite's verdict on a statement, which is prepared and not run. */
MUST_USE int statement_check(struct connection *connection, const char *sql, struct error *error);

/* Whether it looks like a SELECT, or an INSERT or CREATE TABLE with one. Others must not even be
 * prepared twice: a PRAGMA takes effect as it is prepared. */
bool may_hold_select(const char *sql);

/* For when the connection has gained a function. */
void translation_cache_clear(struct connection *connection);

#endif
