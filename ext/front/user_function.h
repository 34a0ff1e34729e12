/* What the binder and the planner know of the OpenCL C that a user has defined on a connection. The
 * rest is udf/'s, which embeds this in its struct definition. */
#ifndef SIEVE_FRONT_USER_FUNCTION_H
#define SIEVE_FRONT_USER_FUNCTION_H

#include "front/query.h"
#include "host/connection.h"

/* An aggregate brings two more, for rows that are spread over databases; see udf/fused_state.c. */
#define STATE_SUFFIX "_state"
#define MERGE_SUFFIX "_merge"

enum definition_kind {
  DEFINITION_FUNCTION,
  DEFINITION_AGGREGATE,
  DEFINITION_MAP_REDUCE,
  DEFINITION_KERNELS
};

struct group_by;
struct node;

struct user_function {
  struct user_function *next; /* the one defined before it */
  enum definition_kind kind;
  const char *name;
  int argument_count; /* that SQL gives it */
  bool takes_text;
  int state_words; /* of an aggregate: a word that is 0 until init() has run, and the state */

  /* These fuse a call into a plan: of a function, of an aggregate, and of its NAME_state(), which
   * has a node for each word. For DISTINCT, `distinct` is the argument in a group-by of its values.
   */
  const struct term *(*plan_call)(struct planner *planner, const struct user_function *function,
                                  const struct expr *call);
  const struct term *(*plan_aggregate)(struct group_by *group_by,
                                       const struct user_function *function,
                                       const struct expr *call, const struct term *distinct);
  struct node **(*plan_state)(struct group_by *group_by, const struct user_function *function,
                              const struct expr *call);
};

/* The latest of this name; NULL if there is none, as always without sqlite3_sieve_kernels_init().
 */
const struct user_function *user_function_find(const struct connection *connection,
                                               const char *name);

/* NULL unless the call is of one of this kind, and has the right count of arguments. */
const struct user_function *user_function_called(const struct connection *connection,
                                                 const struct expr *call,
                                                 enum definition_kind kind);

/* The aggregate whose state the call asks for, or NULL. */
const struct user_function *user_state_called(const struct connection *connection,
                                              const struct expr *call);

/* Whether the block calls any. SQLite would launch a kernel for each row or group. */
bool block_calls_user(const struct connection *connection, const struct block *block);

#endif
