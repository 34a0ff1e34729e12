/* Writing nodes and steps as statements. Names count up in order of first use, so equal shapes give
 * equal text. */
#ifndef SIEVE_CODEGEN_EMITTER_H
#define SIEVE_CODEGEN_EMITTER_H

#include "codegen/kernel.h"
#include "codegen/text.h"

struct emitter {
  struct arena *arena;
  struct kernel *kernel;
  const struct node *row; /* the variable that the scan sets */
  struct text *users;     /* the sources of users' functions, which come before all else */
  struct text *defines, *body;
  struct text *fields, *values; /* of struct query, and its initialiser */
  int depth;

  int *names; /* by node: the number of its variable in the function being written, or 0 */
  int *fields_of_nodes, *fields_of_arrays; /* likewise, in struct query */
  const struct node **named;               /* innermost scope last */
  int named_count;
  int name_count, field_count;

  /* In the `keep` of a GPU, columns come from tiles. Those of dropped rows are 0 if `masked`. */
  bool tiled, masked;
  const struct array **tiles;
  int tile_count;

  /* A function that is not inlined reads arguments from their buffer, to keep struct query small.
   */
  bool apart;

  bool consuming; /* the function being written leads to the sink */

  bool shares_reals; /* with a user's code, which needs them as doubles */
  bool uses_text, uses_statistics, uses_sums, uses_cells;
};

void emit_define(struct emitter *emitter, const char *name, int64_t value);
void emit_line(struct emitter *emitter, const char *format, ...);

/* Writes what computes the node, unless that is in scope, and returns text for its value. */
const char *emit_node(struct emitter *emitter, const struct node *node);

const char *emit_type(const struct node *node);

/* Brings a node into scope whose value is at hand as this text. */
void emit_given(struct emitter *emitter, const struct node *node, const char *value);

/* Scopes. Closing one forgets the nodes written since `mark`, which was `named_count`. */
void emit_open(struct emitter *emitter, const char *format, ...);
void emit_close(struct emitter *emitter, int mark);

/* Writes steps from `first` on, and `finish` inside their innermost loop. Outside all loops a row
 * is dropped by the statement `drop`. */
void emit_steps(struct emitter *emitter, const struct steps *steps, int first, const char *drop,
                void (*finish)(struct emitter *emitter, const void *context), const void *context);

/* A search that was cut short may have given the wrong answer. This keeps its row from the sink,
 * which may have no room for it. */
void emit_halt(struct emitter *emitter);

/* Text for an array that is read. */
const char *emit_array(struct emitter *emitter, const struct array *array);

/* Text for an index into an array, in units of so many bits, or for a cell's number. The checking
 * build verifies it. */
const char *emit_index(struct emitter *emitter, const struct array *array, int bits,
                       const char *index);
const char *emit_cell(struct emitter *emitter, const struct group_table *table, const char *cell);

/* Passes the scalars in a buffer, which is q->scalars. */
void emit_scalars(struct emitter *emitter);

/* Fields of struct query with given names, for a sink. A target may be missing. */
void emit_target(struct emitter *emitter, const char *name, const struct array *array);
void emit_number(struct emitter *emitter, const char *name, int64_t number);
void emit_setting(struct emitter *emitter, const char *name, const struct node *node);

#endif
