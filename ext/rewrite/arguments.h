/* A block's parameters, packed into one value. SQLite mishandles NULL beyond the 16th argument of a
 * table-valued function, and a statement may have thousands of parameters. */
#ifndef SIEVE_REWRITE_ARGUMENTS_H
#define SIEVE_REWRITE_ARGUMENTS_H

#include "base/arena.h"
#include "host/connection.h"
#include "host/values.h"

/* Registers sieve_arguments(number, value, ...), which packs. Number 0 takes another pack. */
MUST_USE int arguments_register(struct connection *connection);

/* Writes an expression that packs the parameters of these numbers. */
void arguments_print(sqlite3_str *sql, const int *numbers, int count);

/* Copies the values of a statement that has `count` parameters. Those not packed are NULL. */
struct parameters arguments_unpack(struct arena *arena, sqlite3_value *pack, int count);

#endif
