/* sieve_export(query, file, options). */
#ifndef SIEVE_API_EXPORT_H
#define SIEVE_API_EXPORT_H

#include "host/connection.h"

MUST_USE int export_register(struct connection *connection);

#endif
