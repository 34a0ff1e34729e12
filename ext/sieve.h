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

/* The same, and also the functions that let SQL define kernels. On a CPU device those run as native
 * code in this process, so use it only where all SQL is trusted. */
SIEVE_API int sqlite3_sieve_kernels_init(sqlite3 *db, char **message,
                                         const sqlite3_api_routines *api);

/* That entry point refuses to run inside a statement, so that no SQL can switch kernels on. A host
 * that can name it only through SQL's load_extension() permits that on this thread for the call. */
SIEVE_API void sieve_kernels_permit(int permitted);

/* For the Python package alone, and free to change; see api/pickle.c. */
struct sieve_cursor_mark {
  sqlite3_stmt *statement;
  int run, steps;
};
SIEVE_API void sieve_pickle_offer(struct sieve_cursor_mark *mark);

/* From Arrow's C stream interface. Declare it with any Arrow library's header. */
struct ArrowArrayStream;

/* Loads a stream into a table as sieve_import() loads a file, and releases the stream whatever
 * happens. `options` is a JSON object or NULL, and `rows` may be NULL. Like the next function, it
 * returns a SQLite result code, with the message in sqlite3_errmsg(). */
SIEVE_API int sieve_arrow_import(sqlite3 *db, const char *table, struct ArrowArrayStream *stream,
                                 const char *options, sqlite3_int64 *rows);

/* Runs one SELECT to its end and, on success, fills `stream` with the result. The caller releases
 * the stream, which may outlive the connection. */
SIEVE_API int sieve_arrow_query(sqlite3 *db, const char *sql, struct ArrowArrayStream *stream);

/* For hosts that hide their sqlite3 pointer: lends a stream to this thread's next call of the SQL
 * function sieve_arrow_import(table, options) or sieve_arrow_query(sql, parameter...). Offer NULL
 * afterwards, in case the statement failed before it took the stream. */
SIEVE_API void sieve_arrow_offer(struct ArrowArrayStream *stream);

/* sqlite3_prepare_v3(), but the parts of a SELECT that Sieve can run are compiled. Column names,
 * declared types, parameters and errors stay the same. On a connection without Sieve it only
 * prepares. Before Sieve is registered with any connection it returns SQLITE_MISUSE. */
SIEVE_API int sieve_prepare(sqlite3 *db, const char *sql, int length, unsigned int flags,
                            sqlite3_stmt **statement, const char **tail);

#ifdef __cplusplus
}
#endif

#endif
