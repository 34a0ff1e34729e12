/* Upkeep: before a connection first writes to a table, sieve_optimize is run for each of the
 * table's indexes whose triggers fit loosely. The tables that have had their turn are remembered,
 * as hashes of their names, so later writes run no statement.
 *
 * Upkeep that fails is left for later. It is an error only if it was interrupted, or if SQLite
 * rolled the caller's transaction back. */
#ifndef SIEVE_INDEX_UPKEEP_H
#define SIEVE_INDEX_UPKEEP_H

#include "host/connection.h"

/* sieve_upkeep(sql), for wrappers that cannot call sieve_prepare(). */
MUST_USE int upkeep_register(struct connection *connection);

/* Does nothing unless the text is an INSERT, REPLACE, UPDATE or DELETE. */
MUST_USE int upkeep_before_statement(struct connection *connection, const char *sql,
                                     struct error *error);

/* A null schema is searched for as SQLite does. */
MUST_USE int upkeep_before_writing(struct connection *connection, const char *schema,
                                   const char *name, struct error *error);

/* Gives every table another turn. */
void upkeep_forget(struct connection *connection);

#endif
