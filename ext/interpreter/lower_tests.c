/* test_of(): the forms in which the planner compares and looks up a scanned code. */
#include "interpreter/sift.h"

enum {
  MOST_TEST_DEPTH = 12 /* each level has a block's flags on the stack */
};

/* Cycles a row, of which a range's are mostly spent on waiting for memory. */
static const double RANGE_BYTE = 0.1, GATHER = 1.5, SHUFFLE = 0.25, SHUFFLED_SLOT = 2e-4;

struct search {
  struct arena *arena;
  const struct pipeline *pipeline;
};

/* Tests read whole bytes. */
static bool is_scanned_code(struct search search, const struct node *node) {
  return node_is_scanned_code(node, search.pipeline->steps.row) && !node->array->packed_bits;
}

static struct test *keep(struct search search, struct test test) {
  struct test *kept = ARENA_NEW(search.arena, struct test);
  *kept = test;
  kept->bytes = test.sides[0] ? test.sides[0]->bytes + test.sides[1]->bytes : test.array->width;
  return kept;
}

static struct test *range_test(struct search search, const struct node *code, const uint64_t *first,
                               const uint64_t *span) {
  return keep(search, (struct test){TEST_RANGE, .array = code->array, .first = first, .span = span,
                                    .cost = RANGE_BYTE * code->array->width});
}

static struct test *member_test(struct search search, const struct node *code,
                                struct slotting slots, const struct array *bits) {
  double cost = slots_are_few(slots, code->array->width)
                    ? SHUFFLE + SHUFFLED_SLOT * (slots.first + slots.span)
                    : GATHER;
  return code->array->width > (int)sizeof(uint32_t)
             ? NULL
             : keep(search, (struct test){TEST_MEMBER, .array = code->array, .slots = slots,
                                          .bits = bits, .cost = cost});
}

static const struct node *slotted_byte_code(struct search search, const struct node *slot,
                                            struct slotting *slots) {
  const struct node *code = slotted_code(slot, search.pipeline->steps.row, slots);
  return code && is_scanned_code(search, code) ? code : NULL;
}

static struct test *bit_test(struct search search, const struct node *bit) {
  const struct node *index = bit->operands[0];
  const struct array *bits = bit->array;
  if (bits->kind == ARRAY_DEAD && index == search.pipeline->steps.row)
    return keep(search, (struct test){TEST_DEAD, .array = bits, .cost = RANGE_BYTE});
  if (bits->kind == ARRAY_TABLE && is_scanned_code(search, index) && index->type == MACHINE_INT &&
      (size_t)index->high < bits->count * 32)
    return member_test(search, index, (struct slotting){.span = (uint32_t)index->high}, bits);
  struct slotting slots;
  const struct node *code = slotted_byte_code(search, index, &slots);
  return code && bits->kind == ARRAY_CLEARED ? member_test(search, code, slots, bits) : NULL;
}

/* A set of few codes, as plan/scalar/compare.c writes it: (mask >> code) & 1. */
static struct test *mask_test(struct search search, const struct node *both) {
  const struct node *shifted = both->operands[0];
  if (shifted->op != OP_SHIFT_RIGHT || !node_is(both->operands[1], 1))
    return NULL;
  const struct node *mask = shifted->operands[0], *code = shifted->operands[1];
  if (mask->op != OP_ARGUMENT || !is_scanned_code(search, code) || (uint64_t)code->high >= 64)
    return NULL;
  struct test *test =
      member_test(search, code, (struct slotting){.span = (uint32_t)code->high}, NULL);
  if (test)
    test->first = &mask->bits;
  return test;
}

/* Whether a key has a slot at all. */
static struct test *slot_test(struct search search, const struct node *less) {
  struct slotting slots;
  const struct node *code = slotted_byte_code(search, less->operands[0], &slots);
  if (!code || !node_is_fixed(less->operands[1]) ||
      less->operands[1]->low != slots.first + slots.span || code->low < 0 || slots.low > code->high)
    return NULL;
  uint64_t *range = arena_array(search.arena, 2, sizeof *range);
  uint64_t codes_from_low = (uint64_t)code->high - slots.low + 1;
  range[0] = slots.low;
  range[1] = slots.span < codes_from_low ? slots.span : codes_from_low;
  return range_test(search, code, &range[0], &range[1]);
}

static struct test *zero_test(struct search search, const struct node *value) {
  static const uint64_t zero = 0, one = 1;
  const struct pipeline *pipeline = search.pipeline;
  if (is_scanned_code(search, value))
    return range_test(search, value, &zero, &one);
  if (value->op == OP_WORD && value->group_table == pipeline->cells && value->bits == 0 &&
      value->operands[0] == pipeline->steps.row)
    return keep(search, (struct test){TEST_FILLED, true, pipeline->cells->cells, .cost = GATHER});
  return NULL;
}

static struct test *find_test(struct search search, const struct node *node, int depth) {
  struct node *const *operands = node->operands;
  struct test *test, *other;
  if (depth == MOST_TEST_DEPTH)
    return NULL;
  switch (node->op) {
  case OP_IN_RANGE:
    return is_scanned_code(search, operands[0]) && node->bits == (uint64_t)operands[0]->array->width
               ? range_test(search, operands[0], &operands[1]->bits, &operands[2]->bits)
               : NULL;
  case OP_BIT:
    return bit_test(search, node);
  case OP_BIT_AND:
    return mask_test(search, node);
  case OP_LESS:
    return slot_test(search, node);
  case OP_EQUAL:
    return node_is(operands[1], 0) ? zero_test(search, operands[0]) : NULL;
  case OP_NOT:
    if ((test = find_test(search, operands[0], depth)))
      test->negated = !test->negated;
    return test;
  case OP_AND:
  case OP_OR:
    test = find_test(search, operands[0], depth + 1);
    other = test ? find_test(search, operands[1], depth + 1) : NULL;
    return other ? keep(search,
                        (struct test){node->op == OP_AND ? TEST_BOTH : TEST_EITHER,
                                      .sides = {test, other}, .cost = test->cost + other->cost})
                 : NULL;
  default:
    return NULL;
  }
}

const struct test *test_of(struct arena *arena, const struct pipeline *pipeline,
                           const struct node *condition) {
  return find_test((struct search){arena, pipeline}, condition, 0);
}
