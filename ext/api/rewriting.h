/* sieve_rewrite() and sieve_explain, and what rewritten statements call. */
#ifndef SIEVE_API_REWRITING_H
#define SIEVE_API_REWRITING_H

#include "host/connection.h"

MUST_USE int rewriting_register(struct connection *connection);

#endif
