/* A CSV file as a reader, which parses on all cores.
 *
 * A column's type depends on every one of its fields, and memory is bounded, so a file whose types
 * are wanted is read twice: once by a survey, and once for its values. */
#ifndef SIEVE_IO_CSV_READER_H
#define SIEVE_IO_CSV_READER_H

#include "io/csv/dialect.h"
#include "io/reader.h"

/* Reads the header. The columns have no types yet. The path and the options stay the caller's. */
MUST_USE int csv_reader_open(struct connection *connection, const char *path,
                             const struct csv_options *options, struct read_limits limits,
                             struct reader **reader, struct error *error);

/* Settles a column's name and type, so that no survey looks at it and its values suit that type.
 * The strings stay the caller's. */
void csv_reader_set_column(struct reader *reader, int column, const char *name,
                           const char *declared);

/* Surveys some more of the file. When *done, each other column has the type INTEGER, REAL, NUMERIC
 * or TEXT, or none if it has no values, and the reader is back at the first row. */
MUST_USE int csv_reader_survey(struct reader *reader, bool *done, struct error *error);

#endif
