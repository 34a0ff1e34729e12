/* Whether the connection's authorizer lets a statement see what it names.
 *
 * Kernels read columns and run built-in functions without SQLite's knowledge, and SQLite has no
 * call that asks the authorizer. So small statements are prepared, and IGNORE is told from what
 * SQLite makes of them. */
#ifndef SIEVE_FRONT_AUTHORIZER_H
#define SIEVE_FRONT_AUTHORIZER_H

#include "front/resolve.h"

/* Declines if anything is denied or ignored. */
MUST_USE int authorizer_check(struct connection *connection, const struct resolution *resolution,
                              struct error *error);

#endif
