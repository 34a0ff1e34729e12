/* sieve_histogram(), sieve_quantile(), sieve_median(), sieve_stddev() and
 * sieve_approx_count_distinct() as SQLite calls them, over any rows or window; and sieve_bar(). */
#ifndef SIEVE_API_AGGREGATES_H
#define SIEVE_API_AGGREGATES_H

#include "host/connection.h"

MUST_USE int aggregates_register(struct connection *connection);

#endif
