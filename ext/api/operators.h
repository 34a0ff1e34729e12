/* The operators of Approximate & Refine: sieve_approx_select, sieve_refine, sieve_rowset_count,
 * sieve_rows, sieve_project and sieve_group. */
#ifndef SIEVE_API_OPERATORS_H
#define SIEVE_API_OPERATORS_H

#include "host/connection.h"

MUST_USE int operators_register(struct connection *connection);

#endif
