/* Statements that Sieve runs for itself inside arena_run(). They fail through the arena. */
#ifndef SIEVE_HOST_NESTED_H
#define SIEVE_HOST_NESTED_H

#include "host/connection.h"

/* A statement that the arena finalizes. */
sqlite3_stmt *prepare_in_arena(struct connection *connection, struct arena *arena, const char *sql);

/* Whether the statement has another row. */
bool step_in_arena(struct connection *connection, struct arena *arena, sqlite3_stmt *statement);

/* Runs a statement to its end. */
void execute_in_arena(struct connection *connection, struct arena *arena, const char *sql);

/* A column as text, with "" for NULL: until the next step, or in the arena. */
const char *text_column(struct arena *arena, sqlite3_stmt *row, int column);
const char *copy_column(struct arena *arena, sqlite3_stmt *row, int column);

/* For arena_defer(). */
void finalize_statement(void *statement);

MUST_USE int prepare_statement(struct connection *connection, const char *sql,
                               sqlite3_stmt **statement, struct error *error);

#endif
