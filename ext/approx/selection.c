#include "approx/selection.h"

#include "plan/placement/decomposition.h"
#include "plan/scalar/compare.h"
#include "plan/scalar/scalar.h"

enum {
  DEFAULT_BITS = 8,
  SMALL_BITMAP = 1 << 20, /* bits; a larger one is used only if it is no larger than a list */
};

struct selection {
  struct expr call;
  struct expr *argument;
  const struct rowset *set;
};

static struct node *in_bitmap(struct planner *planner, const struct term *rowid,
                              const struct rowset *set, uint64_t first, uint64_t span) {
  struct nodes *nodes = planner->nodes;
  void *content;
  struct array *bits = planner_table(planner, 4, (span + 1) / 32 + 1, &content);
  for (int64_t i = 0; i < set->row_count; i++) {
    uint64_t bit = (uint64_t)set->rows[i] - first;
    ((uint32_t *)content)[bit / 32] |= 1U << bit % 32;
  }
  struct node *slot = node_offset(nodes, rowid->integer, (int64_t)(0 - first));
  slot = node_binary(nodes, OP_CLAMP, slot, node_argument(nodes, (int64_t)span + 1));
  struct node *found = node_bit(nodes, bits, slot);
  found->chance = fmin(((double)set->row_count + 1) / ((double)rowid->input->source->rows + 1), 1);
  return found;
}

static const struct term *member(struct planner *planner, const struct expr *call) {
  const struct rowset *set = ((const struct selection *)call)->set;
  struct operand rowid = operand_of(planner, call->arguments[0]);
  int64_t count = set->row_count;
  uint64_t first = count > 0 ? (uint64_t)set->rows[0] : 0;
  uint64_t span = count > 0 ? (uint64_t)set->rows[count - 1] - first : 0;
  if (term_is_integer(rowid.term) && rowid.term->integer &&
      span < SMALL_BITMAP + 64 * (uint64_t)count)
    return term_test(planner, in_bitmap(planner, rowid.term, set, first, span), planner->zero);
  struct value *list = arena_array(planner->arena, (size_t)count, sizeof *list);
  for (int64_t i = 0; i < count; i++)
    list[i] = value_integer(set->rows[i]);
  return compare_in(planner, rowid, (struct operand){0}, list, count);
}

/* The conjunct that tests for a range of these codes, or NULL. */
static const struct node *find_range(const struct node *condition, const struct node *code) {
  if (condition->op != OP_AND)
    return condition->op == OP_IN_RANGE && condition->operands[0] == code ? condition : NULL;
  const struct node *range = find_range(condition->operands[0], code);
  return range ? range : find_range(condition->operands[1], code);
}

static const struct term *maybe(struct planner *planner, const struct expr *call) {
  const struct expr *comparison = call->arguments[0];
  const struct term *exact = scalar_term(planner, comparison);
  const struct term *column = scalar_term(planner, comparison->arguments[0]);
  const struct node *range = find_range(scalar_truth(planner, exact), column->code);
  if (!range)
    return exact;
  struct input *input = column->input;
  int bits =
      decomposition_bits(planner->request.connection, input->relation->table, column->layout);
  bits = bits ? bits : DEFAULT_BITS;
  if (bits >= layout_bits(column->layout))
    return exact;
  struct node *bucket = decomposition_leading(planner, input, column->layout, bits);
  const struct layout *leading = bucket->array->layout;
  struct code_span buckets, sure;
  leading_ranges(leading, (struct code_span){range->operands[1]->bits, range->operands[2]->bits},
                 &buckets, &sure);
  return term_test(planner,
                   node_in_range(planner->nodes, bucket, width_for(leading->high + 1),
                                 buckets.first, buckets.count, range->chance),
                   planner->zero);
}

static struct expr *keep(struct arena *arena, struct selection model) {
  struct selection *selection = ARENA_NEW(arena, struct selection);
  *selection = model;
  selection->call.kind = EXPR_FUNCTION;
  selection->call.arguments = &selection->argument;
  selection->call.argument_count = 1;
  return &selection->call;
}

struct expr *selection_member(struct arena *arena, struct expr *rowid, const struct rowset *set) {
  return keep(arena, (struct selection){{.text = "in a row set", .plan = member}, rowid, set});
}

struct expr *selection_maybe(struct arena *arena, struct expr *comparison) {
  return keep(arena, (struct selection){{.text = "leading bits", .plan = maybe}, comparison, NULL});
}
