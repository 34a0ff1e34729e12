/* What a user has defined on one connection: OpenCL C of four kinds, and the globals that it reads.
 * Nothing here is ever stored in a database. */
#ifndef SIEVE_UDF_DEFINITION_H
#define SIEVE_UDF_DEFINITION_H

#include "base/hash.h"
#include "front/user_function.h"
#include "udf/source.h"

/* One that is replaced lives on, for statements that are running, until the connection closes. */
struct definition {
  struct user_function function;
  struct arena arena;
  int registered; /* how many of its SQL functions SQLite has */
  struct user_source source;
  /* What takes each row: the function, step() or map(). Its parameters have their bindings. */
  const struct signature *entry;
  /* The parameters that are globals or their counts, of all the functions that Sieve calls. */
  const struct user_parameter **globals;
  int global_count;
  const struct number_type *result;
  /* See udf/glue.h. */
  const char *callable, *program;
};

struct global {
  struct global *next;
  struct buffer values; /* a struct value each: numbers only */
  struct hash hash;
  char name[];
};

static inline const struct definition *definition_of(const struct user_function *function) {
  return (const struct definition *)function;
}

/* These give NULL if there is none. */
static inline const struct definition *definition_find(const struct connection *connection,
                                                       const char *name) {
  return definition_of(user_function_find(connection, name));
}
struct global *global_find(const struct connection *connection, const char *name);

static inline size_t global_count(const struct global *global) {
  return global->values.length / sizeof(struct value);
}

static inline bool parameter_takes_argument(const struct user_parameter *parameter) {
  return parameter->binding == BINDING_NUMBER || parameter->binding == BINDING_TEXT;
}

/* The values of a map-reduce's reduce(), which follow its key. */
static inline const struct user_parameter *reduce_values(const struct signature *reduce) {
  return &reduce->parameters[1 + reduce->parameters->pointer];
}

/* The rest runs inside arena_run(). */

/* Checks the signatures that the kind needs, and sets the fields from `entry` to `result`. */
void definition_bind(struct definition *definition);

/* Whether a parameter is NAME_count, for the array NAME. */
bool parameter_counts(const struct user_parameter *parameter, const char *name);

/* Fails if it is not defined. */
const struct global *global_require(const struct connection *connection, struct arena *arena,
                                    const char *name);

/* Writes global_count() items. */
void global_store(const struct global *global, const struct number_type *type, void *items);

#endif
