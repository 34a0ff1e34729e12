/* What the parts of the binder that make derivations share: SELECTs in derive_select.c, the steps
 * of one core in derive_steps.c, conditions from outside in derive_filter.c, and RIGHT and FULL
 * joins in outer_join.c. Everyone else wants front/bind.h. */
#ifndef SIEVE_FRONT_DERIVE_INTERNAL_H
#define SIEVE_FRONT_DERIVE_INTERNAL_H

#include "front/bind_internal.h"

struct exprs {
  struct expr **items;
  int count;
};

/* Returns its place, which is that of an equal one if there is any. */
int exprs_add(struct arena *arena, struct exprs *list, struct expr *expr);

struct derivation *derivation_create(struct binder *binder, enum derivation_kind kind,
                                     const struct derivation *input);

/* A relation's own conjuncts, which its derivation may apply too, so as to make fewer rows. */
struct outer_filter {
  const struct relation *relation;
  struct exprs conjuncts;
  bool by_value; /* rows are merged or compared later, so only tests of plain values may go in */
  struct outer_filter *next; /* of another reader, whose rows are needed too */
};

struct outer_filter outer_filter_of(struct binder *binder, const struct bound_relation *bound);

/* Those of all the readers of a CTE, if they are all in this binder; and else none. */
struct outer_filter outer_filter_of_readers(struct binder *binder, const struct select *select);

/* Adds to a core's block those that may go there. `results` are its bound result columns, of which
 * the unneeded ones are NULL. */
void outer_filter_apply(struct binder *binder, const struct outer_filter *filter,
                        const struct core *core, struct block *block, struct expr *const *results);

/* Tells the last window of a core's steps if only each partition's first rows can pass. */
void outer_filter_shorten(struct binder *binder, const struct outer_filter *filter,
                          const struct derivation *steps);

/* The steps that give these expressions for each row or group of a block that has no outputs yet.
 */
struct derivation *derive_steps(struct binder *binder, struct block *block, struct exprs exprs,
                                struct expr *having);

/* The one step that does so for expressions without windows or gathered aggregates. */
struct derivation *derive_block(struct binder *binder, struct block *block, struct exprs exprs,
                                struct expr *having);

/* The derivation of the used columns of a relation that encloses a join. */
const struct derivation *outer_join_derive(struct binder *binder, struct bound_relation *bound,
                                           const struct outer_filter *filter);

#endif
