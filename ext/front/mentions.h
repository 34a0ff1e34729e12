/* A quick test of whether a statement might read Sieve's columns: it looks for the name of a table
 * that Sieve serves, or of a view that mentions one. Other statements are never parsed. */
#ifndef SIEVE_FRONT_MENTIONS_H
#define SIEVE_FRONT_MENTIONS_H

#include "host/connection.h"

/* Says yes in case of doubt. It may miss a view that the open transaction created, unless
 * mentions_forget() has been called since. */
bool mentions_served_table(struct connection *connection, const char *sql);
void mentions_forget(struct connection *connection);

/* What follows the first "from" in any case, or NULL. */
const char *skip_to_tables(const char *sql);

/* A quicker no, from what mentions_served_table() last found. It may be late to see changes to an
 * attached database. */
bool mentions_nothing(struct connection *connection, const char *sql);

#endif
