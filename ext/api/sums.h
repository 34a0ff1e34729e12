/* sieve_sum(), sieve_total() and sieve_avg(): what kernels compute for sum(), total() and avg(), in
 * plain C. */
#ifndef SIEVE_API_SUMS_H
#define SIEVE_API_SUMS_H

#include "host/connection.h"

MUST_USE int sums_register(struct connection *connection);

#endif
