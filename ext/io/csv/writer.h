/* A query's result as CSV: UTF-8, a line feed after each row, and quotes only where a reader needs
 * them. `enum csv_quoting` says what they tell it. */
#ifndef SIEVE_IO_CSV_WRITER_H
#define SIEVE_IO_CSV_WRITER_H

#include "io/csv/options.h"
#include "io/output_file.h"
#include "io/spool.h"

/* Steps the statement to its end, given what columns_step() did. Of the options it reads the
 * separator, which must be set, the header, the decimal mark, the first NULL word and
 * `spreadsheet`. */
MUST_USE int csv_write_statement(struct connection *connection, sqlite3_stmt *statement, int step,
                                 const struct spool_columns *columns,
                                 const struct csv_options *options, struct output_file *file,
                                 int64_t *rows, struct error *error);

#endif
