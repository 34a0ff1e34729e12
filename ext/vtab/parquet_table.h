/* CREATE VIRTUAL TABLE t USING sieve_parquet('glob'): Parquet files, queried in place.
 *
 * The columns are found when the table is created, and kept in the shadow table t_columns. So
 * connecting reads no file: it cannot fail for want of one, or tell a stranger's view about one. */
#ifndef SIEVE_VTAB_PARQUET_TABLE_H
#define SIEVE_VTAB_PARQUET_TABLE_H

#include "host/connection.h"

MUST_USE int parquet_table_register(struct connection *connection);

#endif
