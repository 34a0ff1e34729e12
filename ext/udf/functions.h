/* A user's function or aggregate as SQLite itself calls it, outside a compiled query. A function
 * takes a launch for each call. An aggregate sends each group's rows in batches. */
#ifndef SIEVE_UDF_FUNCTIONS_H
#define SIEVE_UDF_FUNCTIONS_H

#include "udf/definition.h"

/* A definition brings so many SQL functions, named by it and the first suffixes. */
static inline int user_function_count(enum definition_kind kind) {
  return kind == DEFINITION_AGGREGATE ? 3 : kind == DEFINITION_FUNCTION;
}
extern const char *const user_function_suffixes[];

/* Adds those that SQLite lacks. Every call looks up the name's latest definition. */
MUST_USE int user_function_register(struct connection *connection, struct definition *definition);

#endif
