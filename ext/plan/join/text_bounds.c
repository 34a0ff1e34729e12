#include "plan/join/text_bounds.h"

#include "front/comparison.h"
#include "host/affinity.h"
#include "plan/scalar/evaluate.h"
#include "plan/scalar/scalar.h"

struct text_range {
  const struct term *column;
  struct value low, high; /* NULL for none */
};

/* NULL unless it is text that the comparison takes as it is. */
static struct value bound_of(struct planner *planner, const struct expr *expr) {
  if (!expr_is_constant(expr) || expr->affinity != AFFINITY_NONE ||
      !collation_is_binary(expr->collation))
    return value_null();
  struct value value = evaluate_constant(planner, expr);
  return value.type == SQLITE_TEXT && !text_may_be_number(&value) ? value : value_null();
}

static bool read_range(struct planner *planner, const struct expr *filter,
                       struct text_range *range) {
  enum expr_kind kind = filter->kind;
  if (kind != EXPR_BETWEEN && (kind < EXPR_LESS || kind > EXPR_GREATER_EQUAL))
    return false;
  int side = kind != EXPR_BETWEEN && filter->arguments[0]->kind != EXPR_COLUMN;
  const struct expr *column = filter->arguments[side];
  if (column->kind != EXPR_COLUMN || !collation_is_binary(column->collation))
    return false;
  *range = (struct text_range){scalar_term(planner, column), value_null(), value_null()};
  if (range->column->kind != TERM_TEXT)
    return false;
  bool is_below = (kind == EXPR_LESS || kind == EXPR_LESS_EQUAL) != side;
  *(is_below ? &range->high : &range->low) = bound_of(planner, filter->arguments[!side]);
  if (kind == EXPR_BETWEEN)
    range->high = bound_of(planner, filter->arguments[2]);
  return true;
}

static bool is_above(const struct value *a, const struct value *b) {
  return a->type != SQLITE_NULL && b->type != SQLITE_NULL && value_compare(a, b) > 0;
}

static bool lies_outside(struct arena *arena, const struct text_range *range, int part) {
  struct source *source = range->column->input->source;
  if (source->parts[part].rows == 0)
    return true;
  struct chunk_summary summary;
  arena_check(arena, source->methods->summarize(source, part, range->column->column, &summary,
                                                arena->error));
  return is_above(&range->low, &summary.high) || is_above(&summary.low, &range->high);
}

void text_bounds_narrow(struct planner *planner, struct pipeline *pipeline,
                        const struct expr *filter) {
  struct text_range range;
  if (!pipeline->input || !read_range(planner, filter, &range) ||
      range.column->input != pipeline->input)
    return;
  const struct source *source = pipeline->input->source;
  int first = 0, end = source->part_count;
  int64_t before = 0, after = 0;
  while (first < end && lies_outside(planner->arena, &range, first))
    before += source->parts[first++].rows;
  while (first < end && lies_outside(planner->arena, &range, end - 1))
    after += source->parts[--end].rows;
  pipeline->rows_before = before > pipeline->rows_before ? before : pipeline->rows_before;
  pipeline->rows_after = after > pipeline->rows_after ? after : pipeline->rows_after;
}
