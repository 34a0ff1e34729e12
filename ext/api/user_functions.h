/* A user's function or aggregate as SQLite itself calls it, outside a compiled query. A function
 * takes a launch for each call. An aggregate sends each group's rows in batches. */
#ifndef SIEVE_API_USER_FUNCTIONS_H
#define SIEVE_API_USER_FUNCTIONS_H

#include "plan/definition.h"

/* Once for each name: every call looks up the name's latest definition. */
MUST_USE int user_function_register(struct connection *connection,
                                    const struct definition *definition);

#endif
