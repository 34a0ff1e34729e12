/* Inputs: where a relation's rows come from, and its columns as terms. */
#ifndef SIEVE_PLAN_CORE_INPUT_H
#define SIEVE_PLAN_CORE_INPUT_H

#include "plan/core/term.h"

/* Opens a relation of `block` and brings it into scope. Where SQLite supplies the rows it also
 * applies the conjuncts that it can, and those are set to NULL. */
struct input *input_open(struct planner *planner, const struct block *block,
                         const struct relation *relation, const struct expr **conjuncts, int count);

/* A source that no pipeline scans, read at a computed row. It is in no scope. */
struct input *input_at(struct planner *planner, struct source *source, struct node *row);

struct input *input_of(struct planner *planner, const struct relation *relation);

/* The inputs in scope that an expression reads, as a set of their bits. */
uint64_t expr_inputs(struct planner *planner, const struct expr *expr);

int input_source_column(const struct input *input, const struct expr *column);

/* Whether the plan has a term for this column of the source. */
bool input_reads(const struct input *input, int column);

const struct layout *input_layout(struct planner *planner, struct input *input, int column,
                                  enum form form);

/* A column, by its number in the source. Declines if a dictionary would be too large. */
const struct term *input_column(struct planner *planner, struct input *input, int column,
                                enum form form);

/* The start of a pipeline over the rows of an input that are alive. */
struct pipeline input_scan(struct planner *planner, struct input *input);

/* The row's number in its source plus one, or 0 in a row that a LEFT JOIN made up. */
struct node *input_position(struct planner *planner, struct input *input);

#endif
