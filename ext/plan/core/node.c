#include "plan/core/node.h"

#include "plan/core/plan.h"

#include <math.h>
#include <string.h>

enum {
  SCATTERED_LOAD_COST = 8,
  DIVISION_COST = 10
};

static enum machine_type type_for(int64_t low, int64_t high) {
  return low > INT32_MIN && high <= INT32_MAX ? MACHINE_INT : MACHINE_LONG;
}

static bool same_node(const struct node *a, const struct node *b) {
  if (a->op != b->op || a->type != b->type || a->bits != b->bits || a->array != b->array ||
      a->group_table != b->group_table || a->steps != b->steps || a->folded != b->folded ||
      a->name != b->name || a->low != b->low || a->high != b->high ||
      a->operand_count != b->operand_count)
    return false;
  for (int i = 0; i < a->operand_count; i++)
    if (a->operands[i] != b->operands[i])
      return false;
  return true;
}

static struct node *copy_node(struct nodes *nodes, const struct node *model) {
  if (nodes->count == NODE_LIMIT)
    arena_fail(nodes->arena, SIEVE_DECLINED, "the query is too large to compile");
  struct node *node = ARENA_NEW(nodes->arena, struct node);
  *node = *model;
  node->number = nodes->count++;
  node->searches = node->steps;
  if (node->chance == 0)
    node->chance = 0.5;
  if (node->operand_count > 0)
    node->operands = (struct node **)arena_array(nodes->arena, (size_t)node->operand_count,
                                                 sizeof(struct node *));
  for (int i = 0; i < node->operand_count; i++) {
    const struct node *operand = node->operands[i] = model->operands[i];
    node->cost += operand->cost;
    node->scattered |= operand->scattered;
    node->searches |= operand->searches;
    if (operand->variable) {
      node->scattered |= node->variable && node->variable != operand->variable;
      node->variable = operand->variable;
    }
  }
  if (node->op == OP_VARIABLE)
    node->variable = node;
  return node;
}

struct node *node_intern(struct nodes *nodes, struct node model) {
  assert(model.type == MACHINE_DOUBLE || model.low <= model.high);
  if (model.type != MACHINE_DOUBLE)
    model.type = type_for(model.low, model.high);
  if (model.op == OP_ARGUMENT || model.op == OP_VARIABLE)
    return copy_node(nodes, &model);
  uint64_t hash = model.op + model.bits * 31 + (uintptr_t)model.array / 16;
  for (int i = 0; i < model.operand_count; i++)
    hash = hash * 131 + (uint64_t)model.operands[i]->number;
  struct node **bucket = &nodes->buckets[hash % NODE_BUCKETS];
  for (struct node *node = *bucket; node; node = node->next)
    if (same_node(node, &model))
      return node;
  model.next = *bucket;
  return *bucket = copy_node(nodes, &model);
}

static struct node *integer_leaf(struct nodes *nodes, enum op op, int64_t value) {
  return node_intern(nodes, (struct node){.op = op,
                                          .bits = (uint64_t)value,
                                          .low = value,
                                          .high = value,
                                          .chance = value ? 1 : 1e-9});
}

static struct node *real_leaf(struct nodes *nodes, enum op op, double value) {
  struct node model = {.op = op, .type = MACHINE_DOUBLE};
  memcpy(&model.bits, &value, sizeof value);
  return node_intern(nodes, model);
}

struct node *node_constant(struct nodes *nodes, int64_t value) {
  return integer_leaf(nodes, OP_CONSTANT, value);
}

struct node *node_real_constant(struct nodes *nodes, double value) {
  return real_leaf(nodes, OP_CONSTANT, value);
}

struct node *node_argument(struct nodes *nodes, int64_t value) {
  return integer_leaf(nodes, OP_ARGUMENT, value);
}

struct node *node_real_argument(struct nodes *nodes, double value) {
  return real_leaf(nodes, OP_ARGUMENT, value);
}

struct node *node_mutable_argument(struct nodes *nodes, int64_t low, int64_t high) {
  return node_intern(nodes, (struct node){.op = OP_ARGUMENT, .low = low, .high = high});
}

struct node *node_variable(struct nodes *nodes, int64_t low, int64_t high) {
  return node_intern(nodes, (struct node){.op = OP_VARIABLE, .low = low, .high = high});
}

/* Sets the range of a sum, difference or product, unless it may wrap. */
static void bound_by_corners(struct node *model, const struct node *a, const struct node *b) {
  int64_t low = INT64_MAX;
  int64_t high = INT64_MIN;
  for (int corner = 0; corner < 4; corner++) {
    int64_t x = corner & 1 ? a->high : a->low;
    int64_t y = corner & 2 ? b->high : b->low;
    int64_t z;
    if (model->op == OP_ADD        ? __builtin_add_overflow(x, y, &z)
        : model->op == OP_SUBTRACT ? __builtin_sub_overflow(x, y, &z)
                                   : __builtin_mul_overflow(x, y, &z))
      return;
    low = z < low ? z : low;
    high = z > high ? z : high;
  }
  model->low = low;
  model->high = high;
}

static void set_range(struct node *model, int64_t low, int64_t high) {
  model->low = low;
  model->high = high;
}

static int64_t all_ones_up_to(int64_t high) {
  return high == 0 ? 0 : (int64_t)(UINT64_MAX >> __builtin_clzll((uint64_t)high));
}

static void bound(struct node *model, const struct node *a, const struct node *b) {
  set_range(model, INT64_MIN, INT64_MAX);
  switch (model->op) {
  case OP_ADD:
  case OP_SUBTRACT:
  case OP_MULTIPLY:
    bound_by_corners(model, a, b);
    break;
  case OP_DIVIDE:
    if (a->low >= 0 && b->low > 0)
      set_range(model, a->low / b->high, a->high / b->low);
    else if (a->type == MACHINE_INT)
      set_range(model, -INT32_MAX, INT32_MAX);
    break;
  case OP_REMAINDER:
    if (b->low >= 0 && b->high > 0)
      set_range(model, a->low >= 0 ? 0 : 1 - b->high, b->high - 1);
    break;
  case OP_BIT_AND:
    if (a->low >= 0 || b->low >= 0)
      set_range(model, 0, b->low >= 0 ? b->high : a->high);
    break;
  case OP_BIT_OR:
  case OP_BIT_XOR:
    if (a->low >= 0 && b->low >= 0)
      set_range(model, 0, all_ones_up_to(a->high | b->high));
    break;
  case OP_SHIFT_RIGHT:
    set_range(model, a->low >> (a->low < 0 ? b->low : b->high),
              a->high >> (a->high < 0 ? b->high : b->low));
    break;
  case OP_CLAMP:
    if (b->low >= 0)
      set_range(model, 0, b->high);
    break;
  default:
    break;
  }
}

/* The result if an operand makes the operation idle, or NULL. */
static struct node *identity(enum op op, struct node *a, struct node *b) {
  if (op == OP_ADD && node_is(a, 0))
    return b;
  if ((op == OP_ADD || op == OP_SUBTRACT || op == OP_SHIFT_RIGHT) && node_is(b, 0))
    return a;
  if ((op == OP_MULTIPLY || op == OP_DIVIDE) && node_is(b, 1))
    return a;
  return op == OP_MULTIPLY && node_is(a, 0) ? a : NULL;
}

struct node *node_binary(struct nodes *nodes, enum op op, struct node *a, struct node *b) {
  assert(op >= OP_ADD && op <= OP_LESS &&
         (a->type == MACHINE_DOUBLE) == (b->type == MACHINE_DOUBLE));
  struct node *idle = identity(op, a, b);
  if (idle)
    return idle;
  struct node model = {.op = op, .operand_count = 2, .operands = OPERANDS(a, b), .cost = 1};
  if (op == OP_DIVIDE || op == OP_REMAINDER)
    model.cost = DIVISION_COST;
  if (op == OP_EQUAL || op == OP_LESS) {
    if (a->op == OP_CONSTANT && b->op == OP_CONSTANT && a->type != MACHINE_DOUBLE)
      return node_constant(nodes, op == OP_EQUAL ? a->low == b->low : a->low < b->low);
    model.high = 1;
    model.chance = op == OP_EQUAL ? 0.1 : 0.5;
  } else if (a->type == MACHINE_DOUBLE) {
    model.type = MACHINE_DOUBLE;
  } else {
    bound(&model, a, b);
    if (op <= OP_MULTIPLY && node_is_fixed(a) && node_is_fixed(b) && model.low == model.high)
      return node_argument(nodes, model.low);
  }
  return node_intern(nodes, model);
}

struct node *node_offset(struct nodes *nodes, struct node *node, int64_t amount) {
  if (node->op == OP_ADD && node->operands[1]->op == OP_ARGUMENT &&
      node->operands[1]->low == node->operands[1]->high) {
    amount = (int64_t)((uint64_t)amount + node->operands[1]->bits);
    node = node->operands[0];
  }
  return node_binary(nodes, OP_ADD, node, node_argument(nodes, amount));
}

struct node *node_times(struct nodes *nodes, struct node *node, int64_t factor) {
  return node_binary(nodes, OP_MULTIPLY, node, node_argument(nodes, factor));
}

static struct node *logic(struct nodes *nodes, enum op op, struct node *a, struct node *b,
                          double chance) {
  return node_intern(nodes, (struct node){.op = op,
                                          .operand_count = b ? 2 : 1,
                                          .operands = OPERANDS(a, b),
                                          .high = 1,
                                          .cost = 1,
                                          .chance = fmax(chance, 1e-9)});
}

static inline bool is_flag(const struct node *node) {
  return node->type == MACHINE_INT && node->low >= 0 && node->high <= 1;
}

struct node *node_not(struct nodes *nodes, struct node *a) {
  assert(is_flag(a));
  if (a->op == OP_CONSTANT)
    return node_constant(nodes, !a->low);
  return a->op == OP_NOT ? a->operands[0] : logic(nodes, OP_NOT, a, NULL, 1 - a->chance);
}

/* Two ranges of one code, as one. */
static struct node *intersect(struct nodes *nodes, const struct node *a, const struct node *b) {
  if (a->operands[1]->bits > b->operands[1]->bits)
    return intersect(nodes, b, a);
  uint64_t skipped = b->operands[1]->bits - a->operands[1]->bits;
  uint64_t count = a->operands[2]->bits > skipped ? a->operands[2]->bits - skipped : 0;
  if (count > b->operands[2]->bits)
    count = b->operands[2]->bits;
  double chance = count ? b->chance * (double)count / (double)b->operands[2]->bits : 0;
  return node_in_range(nodes, a->operands[0], (int)a->bits, b->operands[1]->bits, count, chance);
}

struct node *node_and(struct nodes *nodes, struct node *a, struct node *b) {
  assert(is_flag(a) && is_flag(b));
  if (node_is(a, 1) || node_is(b, 0) || a == b)
    return b;
  if (node_is(b, 1) || node_is(a, 0))
    return a;
  if (a->op == OP_IN_RANGE && b->op == OP_IN_RANGE && a->operands[0] == b->operands[0])
    return intersect(nodes, a, b);
  return logic(nodes, OP_AND, a, b, a->chance * b->chance);
}

struct node *node_or(struct nodes *nodes, struct node *a, struct node *b) {
  assert(is_flag(a) && is_flag(b));
  if (node_is(a, 0) || node_is(b, 1) || a == b)
    return b;
  if (node_is(b, 0) || node_is(a, 1))
    return a;
  return logic(nodes, OP_OR, a, b, a->chance + b->chance - a->chance * b->chance);
}

struct node *node_is_zero(struct nodes *nodes, struct node *a) {
  bool real = a->type == MACHINE_DOUBLE;
  return node_binary(nodes, OP_EQUAL, a,
                     real ? node_real_constant(nodes, 0) : node_constant(nodes, 0));
}

struct node *node_select(struct nodes *nodes, struct node *condition, struct node *yes,
                         struct node *no) {
  assert(is_flag(condition) && (yes->type == MACHINE_DOUBLE) == (no->type == MACHINE_DOUBLE));
  if (condition->op == OP_CONSTANT || yes == no)
    return node_is(condition, 0) ? no : yes;
  if (condition->op == OP_NOT)
    return node_select(nodes, condition->operands[0], no, yes);
  if (node_is(yes, 1) && node_is(no, 0))
    return condition;
  double chance = condition->chance * yes->chance + (1 - condition->chance) * no->chance;
  return node_intern(nodes, (struct node){.op = OP_SELECT,
                                          .type = yes->type,
                                          .operand_count = 3,
                                          .operands = OPERANDS(condition, yes, no),
                                          .low = yes->low < no->low ? yes->low : no->low,
                                          .high = yes->high > no->high ? yes->high : no->high,
                                          .cost = 1,
                                          .chance = chance});
}

struct node *node_when(struct nodes *nodes, struct node *condition, struct node *node) {
  bool real = node->type == MACHINE_DOUBLE;
  return node_select(nodes, condition, node,
                     real ? node_real_constant(nodes, 0) : node_constant(nodes, 0));
}

struct node *node_in_range(struct nodes *nodes, struct node *code, int width, uint64_t first,
                           uint64_t count, double chance) {
  assert(width == 1 || width == 2 || width == 4 || width == 8);
  struct node *from = node_mutable_argument(nodes, INT64_MIN, INT64_MAX);
  struct node *length = node_mutable_argument(nodes, INT64_MIN, INT64_MAX);
  from->bits = first;
  length->bits = count;
  return node_intern(nodes, (struct node){.op = OP_IN_RANGE,
                                          .bits = (uint64_t)width,
                                          .operand_count = 3,
                                          .operands = OPERANDS(code, from, length),
                                          .high = 1,
                                          .cost = 1,
                                          .chance = fmin(fmax(chance, 1e-9), 1)});
}

static struct node *convert(struct nodes *nodes, struct node *node, struct node model) {
  model.op = OP_CONVERT;
  model.operand_count = 1;
  model.operands = &node;
  return node_intern(nodes, model);
}

struct node *node_within(struct nodes *nodes, struct node *node, int64_t low, int64_t high) {
  if (node->op == OP_CONSTANT && node->type != MACHINE_DOUBLE)
    return node;
  return convert(nodes, node, (struct node){.low = low, .high = high, .chance = node->chance});
}

struct node *node_to_double(struct nodes *nodes, struct node *node) {
  return convert(nodes, node, (struct node){.type = MACHINE_DOUBLE, .cost = 1});
}

static struct node *read_array(struct nodes *nodes, struct node *index, struct node model) {
  model.operand_count = 1;
  model.operands = &index;
  model.scattered = index->op != OP_VARIABLE || model.op == OP_BIT;
  model.cost = model.scattered ? SCATTERED_LOAD_COST : 1;
  return node_intern(nodes, model);
}

struct node *node_load(struct nodes *nodes, struct array *array, struct node *index,
                       uint64_t high) {
  struct node model = {.op = OP_LOAD, .array = array};
  if (array->real)
    model.type = MACHINE_DOUBLE;
  else if (high > INT64_MAX)
    set_range(&model, INT64_MIN, INT64_MAX);
  else
    set_range(&model, 0, (int64_t)high);
  return read_array(nodes, index, model);
}

struct node *node_bit(struct nodes *nodes, struct array *array, struct node *index) {
  return read_array(nodes, index, (struct node){.op = OP_BIT, .array = array, .high = 1});
}

struct node *node_address(struct nodes *nodes, struct array *array) {
  return node_intern(nodes, (struct node){.op = OP_ARRAY, .array = array, .scattered = true});
}

struct node *node_target(struct nodes *nodes, struct array *array) {
  return node_intern(nodes,
                     (struct node){.op = OP_ARRAY, .array = array, .bits = 1, .scattered = true});
}

static struct node *call(struct nodes *nodes, struct node model) {
  model.op = OP_CALL;
  model.cost = 2;
  while (model.operands[model.operand_count])
    model.operand_count++;
  return node_intern(nodes, model);
}

struct node *node_call(struct nodes *nodes, const char *name, int64_t low, int64_t high,
                       struct node **operands) {
  return call(nodes, (struct node){.name = name, .low = low, .high = high, .operands = operands});
}

struct node *node_real_call(struct nodes *nodes, const char *name, struct node **operands) {
  return call(nodes, (struct node){.name = name, .type = MACHINE_DOUBLE, .operands = operands});
}
