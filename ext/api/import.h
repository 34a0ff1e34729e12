/* sieve_import(table, file or glob, options). */
#ifndef SIEVE_API_IMPORT_H
#define SIEVE_API_IMPORT_H

#include "host/connection.h"

MUST_USE int import_register(struct connection *connection);

#endif
