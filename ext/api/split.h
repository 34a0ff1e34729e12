/* sieve_split and sieve_hash(), for running one query over many shards. */
#ifndef SIEVE_API_SPLIT_H
#define SIEVE_API_SPLIT_H

#include "host/connection.h"

MUST_USE int split_register(struct connection *connection);

#endif
