/* The operators of Approximate & Refine: sieve_approx_select, sieve_refine, sieve_rowset_count,
 * sieve_rows, sieve_project and sieve_group. */
#ifndef SIEVE_APPROX_OPERATOR_TABLES_H
#define SIEVE_APPROX_OPERATOR_TABLES_H

#include "host/connection.h"

MUST_USE int operators_register(struct connection *connection);

#endif
