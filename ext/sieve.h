/* Sieve's C interface. */
#ifndef SIEVE_H
#define SIEVE_H

#include <sqlite3.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SIEVE_API __attribute__((visibility("default")))

/* The entry point, for sqlite3_load_extension() and sqlite3_auto_extension(). */
SIEVE_API int sqlite3_sieve_init(sqlite3 *db, char **message, const sqlite3_api_routines *api);

#ifdef __cplusplus
}
#endif

#endif
