/* sieve_arrow_import() and sieve_arrow_query(), as SQL functions and in C. */
#ifndef SIEVE_API_ARROW_H
#define SIEVE_API_ARROW_H

#include "host/connection.h"

MUST_USE int arrow_register(struct connection *connection);

#endif
