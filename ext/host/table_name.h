/* Finding the table that a name means. */
#ifndef SIEVE_HOST_TABLE_NAME_H
#define SIEVE_HOST_TABLE_NAME_H

#include "host/connection.h"

/* The schema that holds a table or view, with a null *schema searched for as SQLite does. Inside a
 * transaction, this brings the schema up to date and holds it so. */
MUST_USE int find_schema(struct connection *connection, const char **schema, const char *name,
                         struct error *error);

/* The same for a function's argument: the whole text is a table's name if there is such a table,
 * and otherwise may be schema.table. */
MUST_USE int find_named_table(struct connection *connection, const char *text, const char **schema,
                              const char **name, struct error *error);

#endif
