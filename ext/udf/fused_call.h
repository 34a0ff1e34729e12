/* Calls of a user's functions, fused into a query's kernels, and the parts of such a call that
 * udf/fused_aggregate.h and udf/rows.h need too. */
#ifndef SIEVE_UDF_FUSED_CALL_H
#define SIEVE_UDF_FUSED_CALL_H

#include "plan/core/term.h"
#include "udf/definition.h"

/* The `plan_call` of struct user_function. */
const struct term *user_function_term(struct planner *planner, const struct user_function *function,
                                      const struct expr *call);

/* Operands for the glue's PARAMETERS; see udf/glue.h. */
struct user_arguments {
  struct node **items;
  int count;
  struct node *null; /* some argument is NULL */
};

/* Converts a term as CAST would. A number is one operand; text is its array, start and length. */
void user_arguments_add(struct planner *planner, struct user_arguments *arguments,
                        const struct user_parameter *parameter, const struct term *term);

/* All those of a call. Unless `only` is NULL, it stands for the call's one argument. */
struct user_arguments user_arguments_of(struct planner *planner,
                                        const struct definition *definition,
                                        const struct expr *call, const struct term *only);

/* A call of the glue's function `name`, which returns the type. It takes `leading`, a list that
 * ends with NULL; then `arguments`, unless that is NULL; and then the globals. */
struct node *user_glue_call(struct planner *planner, const struct definition *definition,
                            const char *name, const struct number_type *type, struct node **leading,
                            const struct user_arguments *arguments);

/* The definition's result, where `value` holds it. */
const struct term *user_result_term(struct planner *planner, const struct definition *definition,
                                    struct node *value, struct node *null);

#endif
