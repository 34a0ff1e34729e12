#include "column/sample.h"
#include "plan/core/input.h"
#include "plan/join/join.h"
#include "plan/scalar/domain.h"
#include "plan/scalar/text.h"

#include <math.h>

/* Small enough for a key to take one more value and still fit a key word. */
#define MOST_KEY_SIZE ((int64_t)1 << 61)

/* A value's place from `low`, or `size` if it is NULL or outside. */
static struct node *slot_of(struct planner *planner, const struct term *term, int64_t low,
                            int64_t size, bool null_matches) {
  struct nodes *nodes = planner->nodes;
  struct node *none = node_argument(nodes, size);
  struct node *slot = node_offset(nodes, term->integer, (int64_t)(0 - (uint64_t)low));
  if (!null_matches)
    return node_select(nodes, term->null, none, node_binary(nodes, OP_CLAMP, slot, none));
  /* NULL takes the last slot. */
  struct node *last = node_argument(nodes, size - 1);
  slot = node_binary(nodes, OP_CLAMP, slot, last);
  slot = node_select(nodes, node_binary(nodes, OP_EQUAL, slot, last), none, slot);
  return node_select(nodes, term->null, last, slot);
}

static struct node *hash_input(struct planner *planner, const struct term *term, bool as_real) {
  struct node *bits = as_real ? node_call(planner->nodes, "real_order", INT64_MIN, INT64_MAX,
                                          OPERANDS(term_double(planner, term)))
                              : term->integer;
  return node_when(planner->nodes, node_not(planner->nodes, term->null), bits);
}

static struct node *hash_text(struct planner *planner, const struct term *term) {
  return node_when(planner->nodes, node_not(planner->nodes, term->null), text_hash(planner, term));
}

static enum uniqueness uniqueness_of(struct planner *planner, const struct term *column) {
  enum uniqueness uniqueness = UNIQUENESS_NONE;
  if (column->input && column->input->bit && column->code)
    arena_check(planner->arena, layout_uniqueness(column->input->source, column->layout,
                                                  &uniqueness, planner->arena->error));
  return uniqueness;
}

/* A range says little of the values in use, where they cluster or are another column's codes. */
double join_key_repeats(struct planner *planner, const struct join_key *key, double rows) {
  struct sample sample = {0};
  const struct input *input = key->built->input;
  if (input)
    arena_check(planner->arena,
                sample_column(input->source, key->built->column, &sample, planner->arena->error));
  return fmax(sample.rows_per_value, rows / (double)(key->size + 1));
}

struct join_key join_key_of(struct planner *planner, const struct expr *expr, int build_side) {
  struct operand build = operand_of(planner, expr->arguments[build_side]);
  struct operand probe = operand_of(planner, expr->arguments[1 - build_side]);
  /* The left operand's collation wins, whichever side that is. */
  if (build_side == 0 && build.collation && (build.explicit_collation || !probe.explicit_collation))
    probe.collation = NULL, probe.explicit_collation = false;
  if (compare_as_bytes(probe, build))
    return (struct join_key){.probe = hash_text(planner, probe.term),
                             .build = hash_text(planner, build.term)};
  if (build.term->kind == TERM_TEXT)
    build.term = domain_code(planner, build.term);
  struct comparable both = compare_prepare(planner, probe, build);
  const struct term *outer = both.sides[0];
  const struct term *inner = both.sides[1];

  bool null_matches =
      expr->kind == EXPR_IS && !node_is(build.term->null, 0) && !node_is(probe.term->null, 0);
  uint64_t span = (uint64_t)inner->high - (uint64_t)inner->low;
  bool as_real = outer->real || inner->real;
  if (as_real || span >= MOST_KEY_SIZE)
    return (struct join_key){.probe = hash_input(planner, outer, as_real),
                             .build = hash_input(planner, inner, as_real)};

  struct join_key key = {.size = (int64_t)span + 1 + null_matches};
  key.probe = slot_of(planner, outer, inner->low, key.size, null_matches);
  key.build = slot_of(planner, inner, inner->low, key.size, null_matches);
  if (outer->input && outer->layout && outer->layout->kind == LAYOUT_INTEGER && !null_matches)
    key.column = outer;
  key.first_value = inner->low;
  /* Text has passed for NULL where the other side is a number. */
  key.exact = !null_matches || (node_is(both.bytes[0], 0) && node_is(both.bytes[1], 0));
  if (both.distinct && !null_matches)
    key.uniqueness = uniqueness_of(planner, build.term);
  if (key.uniqueness > UNIQUENESS_UNIQUE && inner->integer != build.term->integer)
    key.uniqueness = UNIQUENESS_UNIQUE;
  key.built = build.term;
  return key;
}
