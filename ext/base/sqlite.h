/* SQLite's API, reached through the table of functions that the host passes at load time. */
#ifndef SIEVE_BASE_SQLITE_H
#define SIEVE_BASE_SQLITE_H

#include <sqlite3ext.h>

SQLITE_EXTENSION_INIT3

#endif
