/* Nodes: the arithmetic that kernels do, on plain ints, longs and doubles. They know nothing of
 * SQL; plan/core/term.h builds SQL's values out of them.
 *
 * A node is safe to evaluate for any row, so a CASE needs no branch and filters may run in any
 * order. Only two kinds of call have an effect: those that write to a node_target(), and the report
 * of a sum in doubt. Equal nodes are the same pointer, except for arguments and variables. Integer
 * arithmetic wraps. */
#ifndef SIEVE_PLAN_CORE_NODE_H
#define SIEVE_PLAN_CORE_NODE_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

struct array;
struct group_table;
struct steps;

enum machine_type {
  MACHINE_INT,
  MACHINE_LONG,
  MACHINE_DOUBLE
};

enum op {
  OP_CONSTANT, /* `bits`, written into the source */
  OP_ARGUMENT, /* `bits`, passed at launch, so that its value does not change the source */
  OP_VARIABLE, /* set by a scan or a loop, and anywhere else equal to `binding` */
  OP_ARRAY,    /* the address of `array`, for a call; writable if `bits` is 1 */
  OP_LOAD,     /* an item of `array` */
  OP_BIT,      /* a bit of `array` */
  OP_WORD,     /* accumulator number `bits` in a cell of `group_table` */
  OP_KEY,      /* key word number `bits` in a cell of a hashed `group_table` */
  OP_FIND,     /* the cell of a hashed `group_table` that has these key words, or its empty one */
  OP_EXISTS,   /* whether any row comes through `steps` */
  OP_FOLD,     /* `folded` over those rows, by the enum combine in `bits`; operands come first */
  OP_CALL,     /* the function `name` of OpenCL or of kernels/ */
  OP_CONVERT,
  OP_ADD,
  OP_SUBTRACT,
  OP_MULTIPLY,
  OP_DIVIDE, /* integers: the caller keeps the divisor from 0 and the quotient from overflowing */
  OP_REMAINDER,
  OP_BIT_AND,
  OP_BIT_OR,
  OP_BIT_XOR,
  OP_SHIFT_LEFT, /* by 0 to 63 */
  OP_SHIFT_RIGHT,
  OP_CLAMP, /* the lesser as unsigned numbers, so a negative one becomes the limit too */
  OP_EQUAL,
  OP_LESS,
  OP_NOT, /* these three take and give 0 or 1 */
  OP_AND,
  OP_OR,
  OP_EITHER, /* an OR whose second operand is evaluated only if needed; see plan/placement/refine.h
              */
  OP_SELECT,
  OP_IN_RANGE /* code, first, count; as unsigned numbers of `bits` bytes */
};

struct node {
  enum op op;
  enum machine_type type;
  int operand_count;
  struct node **operands;
  uint64_t bits;
  const char *name;
  const char *source; /* of a user's function: what defines `name`; see udf/fused_call.c */
  struct array *array;
  struct group_table *group_table;
  const struct steps *steps;
  struct node *folded, *binding;

  int64_t low, high;           /* of an integer, for every row */
  double chance;               /* an estimate of how often it is not 0 */
  double cost;                 /* an estimate, in simple instructions */
  bool scattered;              /* it reads memory at a place that depends on another value */
  bool searches;               /* it or an operand has `steps` */
  const struct node *variable; /* the one that it reads, if any; with several it is `scattered` */
  int number;                  /* from 0, in order of creation */
  struct node *next;           /* in its bucket */
};

#define NEARLY_ALWAYS 0.99 /* a chance */

enum {
  NODE_BUCKETS = 512,
  NODE_LIMIT = 200000
};

/* Zeroed but for the arena, it is empty. */
struct nodes {
  struct arena *arena;
  struct node *buckets[NODE_BUCKETS];
  int count;
};

/* The node like `model`, whose operands are copied. */
struct node *node_intern(struct nodes *nodes, struct node model);

struct node *node_constant(struct nodes *nodes, int64_t value);
struct node *node_real_constant(struct nodes *nodes, double value);
struct node *node_argument(struct nodes *nodes, int64_t value);
struct node *node_real_argument(struct nodes *nodes, double value);

/* An argument whose `bits` are set before each launch. */
struct node *node_mutable_argument(struct nodes *nodes, int64_t low, int64_t high);
struct node *node_variable(struct nodes *nodes, int64_t low, int64_t high);

static inline bool node_is(const struct node *node, int64_t value) {
  return node->op == OP_CONSTANT && node->type != MACHINE_DOUBLE && node->low == value;
}

/* Whether it is an integer whose `bits` are known while the plan is made. */
static inline bool node_is_fixed(const struct node *node) {
  return (node->op == OP_CONSTANT || node->op == OP_ARGUMENT) && node->type != MACHINE_DOUBLE &&
         node->low == node->high;
}

/* Whether it calls a user's function, which has no effect, and not the glue of an aggregate. */
static inline bool node_is_users_function(const struct node *node) {
  return node->source && node->bits;
}

/* Whether, in a scan that sets `row`, it reads memory in order only. */
static inline bool node_is_sequential(const struct node *node, const struct node *row) {
  return !node->scattered && (!node->variable || node->variable == row);
}

/* From OP_ADD to OP_LESS. Both operands are integers, or both are doubles. */
struct node *node_binary(struct nodes *nodes, enum op op, struct node *a, struct node *b)
    __attribute__((nonnull));

/* `node` + `amount` and `node` * `factor`, with the number as an argument. */
struct node *node_offset(struct nodes *nodes, struct node *node, int64_t amount);
struct node *node_times(struct nodes *nodes, struct node *node, int64_t factor);

struct node *node_not(struct nodes *nodes, struct node *a);
struct node *node_and(struct nodes *nodes, struct node *a, struct node *b);
struct node *node_or(struct nodes *nodes, struct node *a, struct node *b);
struct node *node_is_zero(struct nodes *nodes, struct node *a);
struct node *node_select(struct nodes *nodes, struct node *condition, struct node *yes,
                         struct node *no);

/* `node` where `condition` holds, and else 0. */
struct node *node_when(struct nodes *nodes, struct node *condition, struct node *node);

/* Whether a code of `width` bytes is one of `count` codes from `first`. */
struct node *node_in_range(struct nodes *nodes, struct node *code, int width, uint64_t first,
                           uint64_t count, double chance);

/* The same number, which the caller knows to lie in this range for every row. A double loses its
 * fraction. */
struct node *node_within(struct nodes *nodes, struct node *node, int64_t low, int64_t high);
struct node *node_to_double(struct nodes *nodes, struct node *node);

/* An item of an array of doubles, or of unsigned numbers up to `high`; past INT64_MAX they wrap. */
struct node *node_load(struct nodes *nodes, struct array *array, struct node *index, uint64_t high);
struct node *node_bit(struct nodes *nodes, struct array *array, struct node *index);
struct node *node_address(struct nodes *nodes, struct array *array);
struct node *node_target(struct nodes *nodes, struct array *array); /* an address to write to */

/* A call. The list of operands ends with NULL. */
struct node *node_call(struct nodes *nodes, const char *name, int64_t low, int64_t high,
                       struct node **operands);
struct node *node_real_call(struct nodes *nodes, const char *name, struct node **operands);
#define OPERANDS(...) ((struct node *[]){__VA_ARGS__, NULL})

#endif
