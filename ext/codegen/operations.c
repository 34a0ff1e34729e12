#include "codegen/operations.h"

#include "plan/core/plan.h"

#include <string.h>

#define ROW(name, result, expression) {#name, #expression},

static const struct { const char *name, *text; } operations[] = {OPERATIONS(ROW)};

static enum opcode function_named(const char *name) {
  enum opcode opcode = 0;
  while (opcode < OPERATION_COUNT && strcmp(operations[opcode].name, name) != 0)
    opcode++;
  return opcode;
}

/* The type by which an operator's row is chosen. */
static enum machine_type working_type(const struct node *node) {
  struct node *const *operands = node->operands;
  switch (node->op) {
  case OP_EQUAL:
  case OP_LESS:
    return operands[0]->type;
  case OP_CLAMP:
    return operands[0]->type == MACHINE_LONG ? MACHINE_LONG : operands[1]->type;
  case OP_SHIFT_RIGHT:
    return operands[1]->high > 31 ? MACHINE_LONG : MACHINE_INT;
  default:
    return node->type;
  }
}

#define BY_WIDTH(name, real)                                                                       \
  { OPCODE_##name##_int, OPCODE_##name##_long, OPCODE_##real }
#define BY_KIND(name, real)                                                                        \
  { OPCODE_##name, OPCODE_##name, OPCODE_##real }
#define ALWAYS(name) BY_KIND(name, name)

enum opcode operation_of(const struct node *node) {
  /* By enum machine_type. */
  static const enum opcode operators[][3] = {[OP_BIT] = ALWAYS(bit_at),
                                             [OP_WORD] = ALWAYS(cell_word),
                                             [OP_KEY] = ALWAYS(cell_key),
                                             [OP_ADD] = BY_WIDTH(add, add_real),
                                             [OP_SUBTRACT] = BY_WIDTH(subtract, subtract_real),
                                             [OP_MULTIPLY] = BY_WIDTH(multiply, multiply_real),
                                             [OP_DIVIDE] = BY_KIND(divide, divide_real),
                                             [OP_REMAINDER] = ALWAYS(modulo),
                                             [OP_BIT_AND] = ALWAYS(both),
                                             [OP_BIT_OR] = ALWAYS(either),
                                             [OP_BIT_XOR] = ALWAYS(differing),
                                             [OP_SHIFT_LEFT] = ALWAYS(move_left),
                                             [OP_SHIFT_RIGHT] = BY_WIDTH(move_right, move),
                                             [OP_CLAMP] = BY_WIDTH(lesser, move),
                                             [OP_EQUAL] = BY_KIND(equal, equal_real),
                                             [OP_LESS] = BY_KIND(less, less_real),
                                             [OP_NOT] = ALWAYS(is_zero),
                                             [OP_AND] = ALWAYS(both),
                                             [OP_OR] = ALWAYS(either),
                                             [OP_EITHER] = ALWAYS(either),
                                             [OP_SELECT] = BY_KIND(choose, choose_real)};
  switch (node->op) {
  case OP_CALL:
    return node->source ? OPERATION_COUNT : function_named(node->name);
  case OP_LOAD:
    return node->array->packed_bits ? OPCODE_packed_code
                                    : OPCODE_load_1 + __builtin_ctz((unsigned)node->array->width);
  case OP_IN_RANGE:
    return OPCODE_in_range_1 + __builtin_ctz((unsigned)node->bits);
  default:
    return operators[node->op][working_type(node)];
  }
}

const char *operation_text(enum opcode opcode) {
  return operations[opcode].text;
}

unsigned operation_inputs(enum opcode opcode, char letter) {
  unsigned inputs = 0;
  for (const char *at = operations[opcode].text; (at = strchr(at, letter)); at++)
    if (at[1] == '(' && at[3] == ')')
      inputs |= 1U << (at[2] - '0');
  return inputs;
}
