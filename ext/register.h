/* What adds SQL functions and tables to a connection. Each returns SQLite's status. */
#ifndef SIEVE_REGISTER_H
#define SIEVE_REGISTER_H

#include "host/connection.h"

MUST_USE int advise_register(struct connection *connection);
MUST_USE int aggregates_register(struct connection *connection);
MUST_USE int alter_register(struct connection *connection);
MUST_USE int gathered_register(struct connection *connection);
MUST_USE int arrow_register(struct connection *connection);
MUST_USE int bounds_register(struct connection *connection);
MUST_USE int columns_register(struct connection *connection);
MUST_USE int config_register(struct connection *connection);
MUST_USE int decompose_register(struct connection *connection);
MUST_USE int define_register(struct connection *connection);
MUST_USE int describe_register(struct connection *connection);
MUST_USE int export_register(struct connection *connection);
MUST_USE int import_register(struct connection *connection);
MUST_USE int indexing_register(struct connection *connection);
MUST_USE int inspect_register(struct connection *connection);
MUST_USE int maintenance_register(struct connection *connection);
MUST_USE int operators_register(struct connection *connection);
MUST_USE int parquet_table_register(struct connection *connection);
MUST_USE int pickle_register(struct connection *connection);
MUST_USE int pin_register(struct connection *connection);
MUST_USE int query_register(struct connection *connection);
MUST_USE int rewriting_register(struct connection *connection);
MUST_USE int split_register(struct connection *connection);
MUST_USE int sums_register(struct connection *connection);
MUST_USE int user_tables_register(struct connection *connection);

#endif
